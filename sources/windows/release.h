/* Undoes all that tracing has done to the machine, however the process ends. */
#pragma once

#include "decode/support/fault.h"

/* What a killed waketop left running, in the kernel or in other processes. */
void release_orphans(void);
/* Safe on any thread, and in a crash handler. */
void release_tracing(void);
bool release_was_done(void);
/* After that: fails if a session still runs. */
bool release_check(struct fault *fault);
