/* A report as OpenMetrics text, which Prometheus's older text parser takes too. */
#pragma once

#include "decode/support/bytes.h"
#include "views/reports/value.h"

void openmetrics_write(const struct value *report, struct bytes *out);
