/* A finished recording's table of contents, which lets a first screen skip the scan. */
#pragma once

#include "decode/recording/segment.h"

enum { END_CHUNK_BYTES = CHUNK_HEADER_BYTES + 8, SUMMARY_LEVEL_COUNT = 6 };

struct place {
    uint64_t offset; /* of the chunk's header in its file */
    uint32_t size;   /* zero when there is no such chunk */
};

/* Level 0 is one events chunk with its summary; level k sums up to 10^k seconds of them. */
struct index_entry {
    unsigned level;
    struct span span;
    struct place events, summary;
};

/* Entries are stored as differences from the one before, so writer and reader each keep one. */
struct index_cursor {
    int64_t end_ns;
    uint64_t offset;
};

void index_entry_put(struct bytes *entries, struct index_cursor *cursor,
                     const struct index_entry *entry);
/* False at the end, or at damage, which sets entries->overrun. */
bool index_entry_next(struct reader *entries, struct index_cursor *cursor,
                      struct index_entry *entry);

struct index {
    struct place facts; /* the last checkpoint */
    uint64_t event_count;
    struct buckets buckets; /* those of the summaries */
    struct bytes entries;
};

struct chunk index_encode(struct bytes *out, const struct index *index);
bool index_decode(struct chunk chunk, struct index *index);
struct chunk index_encode_end(struct bytes *out, uint64_t index_offset);
