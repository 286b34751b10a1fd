/* Events as JSON, from their schemas, so that a new kind needs nothing here.
 *
 * printf would take most of an export's time, so these avoid it. */
#pragma once

#include "views/exports/exporter.h"

#include <string.h>

static inline void put_run(struct bytes *out, const void *text, size_t size)
{
    ARRAY_RESERVE(out, out->count + size);
    memcpy(out->items + out->count, text, size);
    out->count += size;
}

#define PUT_LITERAL(out, text) put_run(out, text, sizeof(text) - 1)

void members_put_decimal(struct bytes *out, uint64_t value);
/* As ,"key":"text", or nothing without a text. */
void members_put_name(struct bytes *out, const char *key, const char *text);
void members_prepare(struct exporter *exporter);
/* Each of the event's fields as ,"name":value. Ids are given as the names that they stand for. */
void members_put(struct exporter *exporter, const struct event *event);

enum phrase_kind {
    PHRASE_ACTIVITY, /* a string; the id is the lane << 8 | the activity */
    PHRASE_WAKER,    /* members */
    PHRASE_ROUTINE,  /* members */
    PHRASE_MODULE,   /* a string, by a routine's id */
    PHRASE_THREAD,   /* members, by a thread's number */
    PHRASE_SOURCE,   /* a string, likewise */
    PHRASE_STACK,    /* members, by the id of a thread's stack */
};

/* Appends the JSON for an id, which is worked out once. */
void members_put_phrase(struct exporter *exporter, enum phrase_kind phrase, uint32_t id);
/* For when names may have changed. */
void members_forget_phrases(struct exporter *exporter);
