/* A report as OpenMetrics text, which Prometheus's older text parser takes too. */
#pragma once

#include "decode/support/bytes.h"
#include "views/reports/value.h"

/* Every user may read the metrics, and energy over a short time can tell what was computed. So a
 * meter's watts are left out unless they cover this much: the usual refresh, less the start. */
#define OPENMETRICS_LEAST_METERED_NS (900 * NS_PER_MS)

void openmetrics_write(const struct value *report, struct bytes *out);
