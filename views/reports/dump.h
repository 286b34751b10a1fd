/* The report's `dump` section as a tree. */
#pragma once

#include "views/reports/section.h"

extern const struct section dump_section;
