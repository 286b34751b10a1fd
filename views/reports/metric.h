/* A report's figures as rates and shares, which do not depend on its length. */
#pragma once

#include "decode/unit.h"
#include "views/reports/value.h"

/* How the values of the report's rows that have the same labels become one. */
enum aggregation {
    AGGREGATE_SUM,
    AGGREGATE_MEAN,
    AGGREGATE_MAX,
    AGGREGATE_LISTED_CPUS,
    AGGREGATE_PER_WINDOW,    /* the sum, over the report's time awake */
    AGGREGATE_PER_SEEN_TIME, /* the sum, over the time that those CPUs were busy or idle */
};

enum { LABEL_LIMIT = 4, LABEL_BYTES = 160, METRIC_NAME_BYTES = 64 };

struct metric {
    char name[METRIC_NAME_BYTES];
    const char *title, *help;
    const char *path[3]; /* from the report's root to the rows; lists on the way are stepped into */
    char key[METRIC_NAME_BYTES]; /* of the value in a row */
    struct label {
        const char *name;
        const char *key;       /* in the row or above it, if that differs from the name */
        bool is_for_diff_only; /* not the first, and the others must tell the rows apart */
    } labels[LABEL_LIMIT];
    enum aggregation aggregation;
    enum unit unit;
    /* Its rows name what ran, not parts of the machine: so they are many, and come and go. */
    bool is_open;
    bool empty_means_none; /* and not that nothing was seen */
    bool sums_known_rows;  /* one that is not known does not hide its namesakes */
    bool is_for_diff_only, is_not_for_diff;
};

struct metric_sample {
    char *labels[LABEL_LIMIT]; /* made harmless; "" when not known */
    double value;
    const struct value *largest; /* of the report's rows that it stands for */
    double divisor;              /* while rows are being added */
};

struct metric_samples {
    struct metric_sample *items; /* in the order of their labels */
    size_t count, capacity;
    bool is_known; /* an open metric may be known to have no rows */
};

size_t metric_label_count(const struct metric *metric);
int metric_compare_labels(const void *one_sample, const void *other_sample);

/* The report's window, less its suspensions. */
double metric_awake_ns(const struct value *report);

struct metric_samples metric_samples_of(const struct value *report, const struct metric *metric);
/* One whose labels begin with those of `like`, or NULL. */
const struct metric_sample *metric_samples_find(const struct metric_samples *list,
                                                const struct metric_sample *like);
void metric_samples_free(struct metric_samples *list);
