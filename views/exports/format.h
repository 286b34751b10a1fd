/* What the formats of an export share. */
#pragma once

#include "decode/schema.h"
#include "decode/support/id_map.h"
#include "views/exports/export.h"

#include <string.h>

/* How one of a kind's fields is written. */
struct member {
    char lead[48]; /* ,"name": */
    size_t lead_length;
    const struct field *field;
    enum member_style { AS_NUMBER, AS_HEX, AS_STATE, IF_NOT_ZERO, LESS_ONE, AS_NAMES } style;
};

struct exporter {
    struct export_settings settings;
    const struct format *format;
    void *state; /* the format's own */
    struct model *model;
    bool has_previewed;
    size_t snapshot_count; /* that have come, taken or not */
    struct span window;    /* on the capture's clock, from the first events on */
    struct bytes out, scratch;
    struct tracks tracks;

    struct member members[STORED_KIND_LIMIT][FIELD_LIMIT + 1];
    struct id_map phrase_places;
    struct bytes phrases;
};

/* `begin`, `take_fact`, `finish` and `free` may be NULL, as may `take_segment` with figures. */
struct format {
    size_t state_bytes;
    bool needs_figures; /* the model is given the events too */
    void (*begin)(struct exporter *exporter);
    void (*take_fact)(struct exporter *exporter, const struct event *fact, const char *text);
    /* The segment is cut to the window. */
    void (*take_segment)(struct exporter *exporter, const struct segment *segment);
    void (*take_snapshot)(struct exporter *exporter, const struct pt_snapshot *snapshot);
    bool (*finish)(struct exporter *exporter, struct fault *fault);
    void (*free)(struct exporter *exporter);
};

extern const struct format jsonl_format, trace_event_format, folded_format;

static inline void flush_if_full(struct exporter *exporter)
{
    if (exporter->out.count >= 128 * KIB)
        export_flush(exporter);
}

/* members.c: events as JSON. printf would take most of an export's time, so these avoid it. */

static inline void put_run(struct bytes *out, const void *text, size_t size)
{
    ARRAY_RESERVE(out, out->count + size);
    memcpy(out->items + out->count, text, size);
    out->count += size;
}

#define PUT_LITERAL(out, text) put_run(out, text, sizeof(text) - 1)

void members_put_decimal(struct bytes *out, uint64_t value);
void members_prepare(struct exporter *exporter);
/* Each of the event's fields as ,"name":value. Ids are given as the names that they stand for. */
void members_put(struct exporter *exporter, const struct event *event);

enum phrase_kind {
    PHRASE_ACTIVITY, /* a string; the id is the lane << 8 | the activity */
    PHRASE_WAKER,    /* members */
    PHRASE_ROUTINE,  /* members */
    PHRASE_MODULE,   /* a string, by a routine's id */
};

/* Appends the JSON for an id, which is worked out once. */
void members_put_phrase(struct exporter *exporter, enum phrase_kind phrase, uint32_t id);
/* For when names may have changed. */
void members_forget_phrases(struct exporter *exporter);

/* dump_items.c: the further members of a FACT_DUMP */
void export_put_dump_names(struct bytes *out, const struct event *fact);
