#pragma once

#include "views/reports/section.h"

extern const struct section power_section;
