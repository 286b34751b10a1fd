/* The guard: a small process that alone holds the probes, and removes them as soon as waketop ends,
 * lets go or falls silent. A suspended waketop could not, and to disable a probe leaves its
 * breakpoint in place. */
#pragma once

#include "sources/linux/heap/probe_anchor.h"
#include "sources/linux/heap/probe_ring.h"
#include "sources/linux/heap/probe_sites.h"

#define GUARD_ARGUMENT "--internal-guard-probes"
#define GUARD_TIMEOUT_NS (1400 * NS_PER_MS)

/* Starts a guard and has it set the probes. Returns its socket, or a negative errno. Closing the
 * socket lets go, and waits for nothing. */
int guard_start(const struct probe_ring *ring, const struct probe_sites *sites,
                const struct probe_anchor *anchor);
/* Keeps the probes on for GUARD_TIMEOUT_NS more. False when they are going or gone. */
bool guard_reassure(int guard);

/* The guard's own main function. */
_Noreturn void guard_run(void);
