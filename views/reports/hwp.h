/* The report's `perf` section: HWP requests and what was delivered. */
#pragma once

#include "views/reports/section.h"

extern const struct section hwp_section;
