/* The report's `dump` section. */
#pragma once

#include "views/reports/report.h"

extern const struct section dump_section;
void report_print_dump(const struct report *report, struct bytes *out);
