/* Power in the text report. */
#pragma once

#include "views/reports/section.h"

void power_text_print(const struct report *report, struct bytes *out);
/* For the top of the report: what a command's run took, the finding, and caps. */
void power_text_print_summary(const struct report *report, struct bytes *out);
