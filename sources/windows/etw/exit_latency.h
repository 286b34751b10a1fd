/* Windows's sampling of exit latency: one setting for the whole machine, which outlives us. */
#pragma once

#include "decode/support/fault.h"

bool exit_latency_start(unsigned percent, struct fault *fault);
/* Safe on any thread, and in a crash handler. */
void exit_latency_undo(void);
/* Undoes what a killed waketop left, whether or not its session still runs. */
void exit_latency_clear_orphan(void);
