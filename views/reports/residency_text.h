/* The states that the OS requested beside those that the hardware measured, in the text report. */
#pragma once

#include "views/reports/section.h"

void residency_text_print(const struct report *report, struct bytes *out);
