/* The report's `wakers` and `interrupts` sections. */
#pragma once

#include "views/reports/section.h"

extern const struct section wakers_section, interrupts_section;
