/* What stands between this process and the kernel's tracepoints. The kernel answers most refusals
 * with the same error, so these ask it further questions, none of which changes anything. */
#pragma once

#include "decode/support/fault.h"

enum lockdown { LOCKDOWN_UNKNOWN, LOCKDOWN_ALLOWS_TRACING, LOCKDOWN_FORBIDS_TRACING };

/* Unknown only where perf_event_open is refused altogether. */
enum lockdown rights_read_lockdown(int root);

/* These take a negative errno, give its cause and a remedy, and return false. */
bool rights_explain_tracefs_refusal(int root, const char *what, int error, struct fault *fault);
bool rights_explain_perf_refusal(int root, int error, struct fault *fault);
