/* Reads the rule of one frame from its module's .eh_frame, as the x86-64 psABI and DWARF lay it
 * out. Only what compilers emit is understood. */
#pragma once

#include "sources/linux/heap/preload/preload.h"

/* How to get from a frame to its caller's. */
struct frame_rule {
    enum frame_kind {
        FRAME_FROM_SP,
        FRAME_FROM_BP,
        FRAME_REALIGNED, /* its end is stored `frame_words` below the frame pointer */
        FRAME_SIGNAL,
        FRAME_OUTERMOST,
        /* The rest have no rule, and may have a frame pointer. */
        FRAME_UNKNOWN,   /* in a module's code, after a call */
        FRAME_GENERATED, /* outside every module */
        FRAME_DOUBTFUL,  /* in a module, where no call returns */
    } kind;
    uint32_t frame_words;    /* from that register to just past the return address */
    uint32_t saved_bp_words; /* back from there; zero when the register is unchanged */
};

static inline struct frame_rule frame_rule_by_pointer(enum frame_kind kind)
{
    return (struct frame_rule){kind, 2, 2};
}

/* `index` is the module's index of unwind data, or NULL. What that does not cover is doubtful.
 * Needs the table lock. */
struct frame_rule frame_rule_at(uintptr_t return_address, const uint8_t *index);
