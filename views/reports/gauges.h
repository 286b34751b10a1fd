/* The gauges of the `power` section that only their rows tell of. */
#pragma once

#include "decode/gauge.h"
#include "views/reports/section.h"

/* Whether the window has any of that scope. */
bool gauges_has_any(const struct report *report, enum gauge_scope scope);
/* Adds the members of one CPU, core, package or zone. With SCOPE_MACHINE those are the machine's
 * values of every scope. */
void gauges_write(const struct report *report, struct writer *writer, enum gauge_scope scope,
                  unsigned id);
void gauges_print(const struct report *report, struct bytes *out);
