/* The report's `idle` section as text. */
#pragma once

#include "views/reports/section.h"

void idle_text_print(const struct report *report, struct bytes *out);
