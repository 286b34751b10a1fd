/* Where to probe an x86-64 function so as to see its arguments and its result.
 *
 * The result is read at the function's own `ret` instructions. The kernel's return probes cost
 * less, but they replace the return address: an exception that passes one ends the program, and on
 * some kernels their system call kills a process under seccomp (CVE-2025-21834). */
#pragma once

#include "decode/support/array.h"
#include "decode/support/reader.h"

/* One file's code, by the addresses that it was linked for. Its owner fills the lists. */
struct routines {
    ARRAY(struct code_part {
        uint64_t address;
        struct reader bytes;
    }) parts;
    ARRAY(struct routine {
        int64_t address;
        uint64_t size_bytes;
    }) extents; /* sorted */
    /* The entries of the global offset table that lead to this file's functions or to passers. */
    ARRAY(struct routine_slot {
        uint64_t address;
        uint64_t target;
    }) slots;
    /* The functions that return their first argument, as memset does. */
    ARRAY(uint64_t) passers;
};

struct routine_exit {
    uint64_t address;
    bool is_passing; /* it is a jump to a passer, whose first argument is thus the result */
};

typedef ARRAY(struct routine_exit) exit_list;

/* Adds the extents that an .eh_frame_hdr section lists, which stripping leaves in place. */
void routines_add_unwound(struct routines *routines, struct code_part index,
                          struct code_part frames);
void routines_add_passer(struct routines *routines, uint64_t address);
void routines_sort(struct routines *routines);
void routines_free(struct routines *routines);

bool routine_is_passer(const struct routines *routines, uint64_t address);
/* The cheapest place at which the first four arguments and the stack are still as on entry. */
uint64_t routine_entry_site(const struct routines *routines, uint64_t address);
/* The function to which this one always jumps on, before any branch or call. Zero if none. */
uint64_t routine_forwards_to(const struct routines *routines, uint64_t address);
/* Appends each exit of the function and of those that it jumps to. Code that has no known extent,
 * or does not decode, gives none: a probe in the wrong place would change the program. */
void routine_find_exits(const struct routines *routines, uint64_t address, exit_list *exits);
