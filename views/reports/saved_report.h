/* Reads back what `report --format json` wrote, so that a baseline need not be a capture. */
#pragma once

#include "decode/support/fault.h"
#include "views/reports/value.h"

/* Whether a text starts as a report does. */
bool saved_report_is_likely(const char *start);
/* Fills a zeroed tree as report_tree would. The caller frees it, also after a failure. */
bool saved_report_read(const char *text, struct value *tree, struct fault *fault);
