/* The listings of `waketop trace`. */
#pragma once

#include "decode/pt/snapshot.h"

enum listing_format { LISTING_INSTRUCTIONS, LISTING_ADDRESSES, LISTING_PACKETS, LISTING_CALLS };

/* Takes the text a part at a time, since a listing can be gigabytes long. False ends it. */
struct text_sink {
    bool (*take)(void *context, const struct bytes *text);
    void *context;
};

/* Appends to `problem` a sentence on what could not be decoded, if anything. */
void pt_listing_write(const struct pt_snapshot *snapshot, enum listing_format format,
                      struct text_sink sink, struct bytes *problem);
