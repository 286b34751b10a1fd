/* What `export` and `diff` make of captures in memory. Each text lasts until the next call. */
#pragma once

#include "views/exports/settings.h"
#include "views/reports/report.h"

/* A zeroed window is all of it. */
const char *automation_export(const struct bytes *file, enum export_format format,
                              struct span window);
/* With `--fail-if CONDITION`. The format is text or JSON. It frees both files. */
const char *automation_diff(struct bytes before, struct bytes after, const char *condition,
                            enum report_format format);
