/* The one decoder of ETW payloads, for the real-time callback and for files alike. */
#pragma once

#include "decode/batch.h"
#include "decode/etw/record.h"
#include "decode/pt/snapshot.h"

enum {
    PROCESSOR_GROUP_SIZE = 64,
    PROCESSOR_GROUP_LIMIT = CPU_LIMIT / PROCESSOR_GROUP_SIZE,
    ETW_CENSUS_LIMIT = 48,
    ETW_RAW_SAMPLE_BYTES = 160,
    ETW_PROVIDER_ID_LIMIT = 64, /* as many as a session's filter takes */
};

/* The payloads of one provider, id, version and length. */
struct etw_shape {
    uint8_t provider, version;
    uint16_t id;
    uint32_t length;
    uint64_t count;
    uint8_t raw_sample_size; /* zero unless it is a power event: others may hold personal data */
    uint8_t raw_sample[ETW_RAW_SAMPLE_BYTES];
};

struct etw_census {
    struct etw_shape shapes[ETW_CENSUS_LIMIT];
    size_t count;
};

struct etw_decoder {
    struct etw_clock clock;
    struct etw_heaps *heaps; /* takes the heap records; without it they are stepped over */
    /* One more than the processor index of each (group, number). */
    uint16_t cpu_slot[PROCESSOR_GROUP_LIMIT][PROCESSOR_GROUP_SIZE];
    unsigned cpu_count; /* zero when not known */
    /* A compact switch names only the thread that leaves, so each waits for the one after it. */
    struct {
        int64_t time_ns;
        uint32_t tid;
        bool waiting;
    } compact[CPU_LIMIT];
    uint16_t named_deep_idle_fields[2];
    /* The last answers of the search for a layout, by a hash of the id. */
    struct etw_lookup {
        uint32_t key;
        const struct payload_layout *layout;
    } lookups[256];

    struct pt_snapshot_sink snapshots; /* optional */
    uint64_t records, undecoded;
    struct etw_census misfits;
    bool keeps_raw_samples; /* of power events that did fit, for a bug report */
    struct etw_census raw_samples;
};

/* Appends the record's events and facts. One that waketop should know, but whose version or
 * payload does not fit, adds nothing and is counted. Allocates only PT snapshots while `out` has
 * room. */
void etw_decode(struct etw_decoder *decoder, const struct etw_record *record, struct batch *out);

/* Decodes only what other records depend on, which a file may hold at its very end: the
 * processors' numbers and kinds, and the histogram limits. Counts nothing. */
void etw_preview(struct etw_decoder *decoder, const struct etw_record *record, struct batch *out);

/* What the record could tell of idle time. */
static inline enum basis etw_basis_of(const struct etw_record *record)
{
    if (record->provider != ETW_KERNEL)
        return BASIS_NONE;
    if (record->id == 0x1239 || record->id == 0x123a)
        return BASIS_TRANSITIONS;
    return record->id == 0x0524 || record->id == 0x0525 ? BASIS_CONTEXT_SWITCHES : BASIS_NONE;
}

/* False unless the record is a plain context switch. */
bool etw_read_switch(const struct etw_record *record, uint32_t *old_tid, uint32_t *new_tid);
bool etw_is_snapshot(const struct etw_record *record);

/* Adds the hooks that matter to etw_preview and the three above, or tell of a heap. */
void etw_hooks_to_survey(struct hook_set *hooks);
/* Adds those that etw_decode has a use for, with the decoder as it is now. */
void etw_hooks_to_decode(const struct etw_decoder *decoder, struct hook_set *hooks);

/* The events of a manifest provider that etw_decode has a use for. Returns how many. */
size_t etw_list_ids(enum etw_provider provider, uint16_t ids[ETW_PROVIDER_ID_LIMIT]);
/* Those of Kernel.Timer: the exit, and the entry. */
extern const char *const deep_idle_names[2];

void etw_map_cpu(struct etw_decoder *decoder, unsigned group, unsigned number, unsigned cpu);

/* Appends the warning about payloads that did not fit, if there were any. */
void etw_note_misfits(const struct etw_decoder *decoder, struct bytes *facts);
