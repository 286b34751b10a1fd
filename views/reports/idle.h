/* The report's `idle` section as a tree. */
#pragma once

#include "views/reports/section.h"

extern const struct section idle_section;

/* The members that describe a state, and its "since_boot". The dump section has them too. */
void report_write_idle_state(struct writer *writer, const struct processor *processor,
                             unsigned index);
void report_write_since_boot(struct writer *writer, const struct model *model, unsigned cpu,
                             unsigned state);
