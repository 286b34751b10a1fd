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
        FRAME_UNKNOWN, /* it may have a frame pointer */
    } kind;
    uint32_t frame_words;    /* from that register to just past the return address */
    uint32_t saved_bp_words; /* back from there; zero when the register is unchanged */
};

/* Needs the table lock. */
struct frame_rule frame_rule_at(uintptr_t return_address);
