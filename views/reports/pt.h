/* PT snapshots as text: the report's section, and the listings of `waketop trace`. */
#pragma once

#include "decode/pt/tree.h"
#include "decode/support/fault.h"
#include "views/reports/report.h"

enum listing_format { LISTING_INSTRUCTIONS, LISTING_ADDRESSES, LISTING_PACKETS, LISTING_CALLS };

/* Takes the text a part at a time, since a listing can be gigabytes long. False ends it. */
struct text_sink {
    bool (*take)(void *context, const struct bytes *text);
    void *context;
};

/* Appends to `problem` a sentence on what could not be decoded, if anything. */
void pt_listing_write(const struct pt_snapshot *snapshot, enum listing_format format,
                      struct text_sink sink, struct bytes *problem);

/* "router/worker (3677), stepped, 256 KiB, wrapped" */
struct place_name pt_snapshot_title(const struct pt_snapshot *snapshot);
/* A sentence on what a finished tree could not count, or "". */
struct fault pt_tree_problem(const struct pt_tree *tree);

extern const struct section pt_section;
