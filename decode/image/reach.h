/* How far a function reaches when only its entry is known, as for an export that has no entry in an
 * unwinding table: every leaf function on x64, and every function on x86. */
#pragma once

#include "decode/image/layout.h"

/* The length of the unbroken code at `entry`, at most `room`, that control gets to by running on
 * and by conditional branches. The rest is left out, since a jump may be a call to a neighbour. */
uint64_t reach_from_entry(const struct image *image, uint64_t entry, uint64_t room);
