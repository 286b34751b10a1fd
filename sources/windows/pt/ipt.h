/* Leaving no PT tracing behind. The tracing itself is what sources/pt/system.h declares. */
#pragma once

/* Stops the tracing that this process started. Safe on any thread, and in a crash handler. */
void ipt_release_everything(void);
/* Stops what a killed waketop left. */
void ipt_clear_orphans(void);
