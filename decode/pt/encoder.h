/* Writes the packets that a CPU would have written for a list of executed addresses, so that a
 * thread that was single-stepped is read like any other. */
#pragma once

#include "decode/pt/instruction.h"

enum { RETURN_STACK_DEPTH = 64 };

/* Set the first four, and zero the rest. */
struct encoder {
    const struct pt_snapshot
        *code; /* it may grow, as long as each address is there when it comes */
    size_t ring_bytes;
    size_t sync_period_bytes;
    struct address_range filter; /* empty for none */

    struct bytes ring;
    uint64_t written_bytes, synced_bytes;
    bool is_on, has_previous;
    unsigned bits, branch_count;
    uint64_t branches, last_address;
    uint64_t previous; /* it ran, and where it led is still to be seen */
    uint64_t returns[RETURN_STACK_DEPTH];
    unsigned return_top, return_count;
};

/* The instruction at `address` ran next. */
void encoder_add(struct encoder *encoder, uint64_t address, unsigned bits);
/* The thread was taken away, by a signal or for good, when it was about to run `address`. */
void encoder_suspend(struct encoder *encoder, uint64_t address);
/* Unwraps the ring into the snapshot, and frees it. */
void encoder_finish(struct encoder *encoder, struct pt_snapshot *snapshot);
