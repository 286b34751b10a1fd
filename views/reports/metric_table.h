/* The figures that `diff` compares and that the metrics carry. Scripts depend on the names. */
#pragma once

#include "views/reports/metric.h"

struct metric_table {
    struct metric *items; /* those of one section are together */
    size_t count, capacity;
};

/* With those of the gauges, each of which names the machine's by its key. The caller frees it. */
struct metric_table metric_table_make(void);
/* NULL when there is none. */
const struct metric *metric_table_find(const struct metric_table *table, const char *name);
