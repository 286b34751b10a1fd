/* The report's `dump` section as text. */
#pragma once

#include "views/reports/section.h"

void dump_text_print(const struct report *report, struct bytes *out);
