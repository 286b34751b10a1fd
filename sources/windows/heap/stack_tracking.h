/* A process's own record of which stack allocated each block, which a heap snapshot needs.
 * Changing it starts a thread in the process, and blocks until that has run. */
#pragma once

#include "decode/support/fault.h"

enum { TRACKED_LIMIT = 16 };

/* Does nothing where it is on already. One thread at a time may call this. */
bool stack_tracking_start(uint32_t pid, struct fault *fault);
/* Turns it off wherever we turned it on. A process that hangs is left to the next waketop. Safe on
 * any thread. */
void stack_tracking_undo(void);
void stack_tracking_clear_orphans(void);
