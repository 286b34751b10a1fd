/* The figures of a capture as text, JSON or CSV. docs/report.md defines each one. */
#pragma once

#include "views/reports/section.h"

enum report_format { REPORT_TEXT, REPORT_JSON, REPORT_CSV, REPORT_OPENMETRICS };

void report_write(const struct report *report, enum report_format format, struct bytes *out);
/* What the JSON would hold. The caller frees it. */
struct value report_tree(const struct report *report);
