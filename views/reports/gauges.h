/* The report's `gauges` section: every gauge that has no other home. */
#pragma once

#include "views/reports/section.h"

extern const struct section gauges_section;
