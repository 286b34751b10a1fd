/* The report's `heap` section. */
#pragma once

#include "views/reports/section.h"

extern const struct section heap_section;
