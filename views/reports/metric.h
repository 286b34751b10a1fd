/* A report's figures as rates and shares, which do not depend on its length. Each kind is a row of
 * one table, from which both `diff` and the metrics are made. */
#pragma once

#include "views/reports/value.h"

enum unit { UNIT_PER_S, UNIT_PERCENT, UNIT_NS, UNIT_BYTES, UNIT_BYTES_PER_S, UNIT_MHZ, UNIT_PLAIN };

/* How the values of the report's rows that have the same labels become one. */
enum blend {
    BLEND_SUM,
    BLEND_MEAN,
    BLEND_MAX,
    BLEND_LISTED_CPUS,
    BLEND_PER_WINDOW,    /* the sum, over the report's time awake */
    BLEND_PER_SEEN_TIME, /* the sum, over the time that those CPUs were busy or idle */
};

enum { LABEL_LIMIT = 4, LABEL_BYTES = 160 };

struct family {
    const char *name, *title, *help;
    const char *path[3]; /* from the report's root to the rows; lists on the way are stepped into */
    const char *key;     /* of the value in a row */
    struct label {
        const char *name;
        const char *key; /* in the row or above it, if that differs from the name */
    } labels[LABEL_LIMIT];
    enum blend blend;
    enum unit unit;
    /* Its rows name what ran, not parts of the machine: so they are many, and come and go. */
    bool is_open;
    bool empty_means_none; /* and not that nothing was seen */
    bool is_for_diff_only;
};

struct amount {
    char *labels[LABEL_LIMIT]; /* made harmless; "" when not known */
    double value;
    double divisor; /* while rows are being added */
};

struct amount_list {
    struct amount *items; /* in the order of their labels */
    size_t count, capacity;
    bool is_known; /* an open family may be known to have no rows */
};

extern const struct family families[];
extern const size_t family_count;

/* NULL when there is none. */
const struct family *family_named(const char *name);
size_t label_count(const struct family *family);
int compare_labels(const void *one_amount, const void *other_amount);

struct amount_list amounts_of(const struct value *report, const struct family *family);
void amounts_free(struct amount_list *list);
