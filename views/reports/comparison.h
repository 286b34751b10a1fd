/* What changed between two reports, and whether that is more than was allowed. */
#pragma once

#include "decode/support/bytes.h"
#include "views/reports/metric_table.h"
#include "views/reports/regressions.h"
#include "views/reports/saving.h"

struct change {
    const struct metric *metric;
    const struct metric_sample *row; /* for its labels */
    double before, after;
    double weight; /* the change's size on a scale that all units share */
};

/* Something that only one of the two has. */
struct unshared {
    const char *section;
    char text[400];
};

struct threshold {
    const char *text; /* as it was typed */
    const char *metric_name;
    const char *kinds[2]; /* if given, only rows with one of these as their last label count */
    double rise;          /* in the metric's unit, or in percent of the earlier value */
    bool is_relative;
    bool guards_sleep; /* what keeps processors awake in other ways also exceeds it */
};

struct verdict {
    struct threshold threshold;
    bool is_known, is_exceeded;
    char mismatch[MISMATCH_BYTES]; /* why a figure that both have cannot be compared; or "" */
    struct change worst;           /* its row is NULL when nothing changed */
    /* The program behind it, or one that got worse while the machine did not: a clause, or "", and
     * a change, whose row may be NULL. */
    struct regression finding;
    struct change culprit;
};

enum side { BEFORE, AFTER, SIDE_COUNT };
extern const char *const side_names[SIDE_COUNT];

/* Set the names and the reports, which must outlive it, and zero the rest. */
struct comparison {
    const char *names[SIDE_COUNT];
    const struct value *reports[SIDE_COUNT];

    struct metric_table metrics;
    ARRAY(struct change) changes; /* largest first */
    ARRAY(struct unshared) unshared;
    ARRAY(struct verdict) verdicts;
    struct regression spinner;
    struct saving saving;
    size_t compared;                            /* figures that both have, changed or not */
    struct metric_samples (*lists)[SIDE_COUNT]; /* by metric */
};

void comparison_make(struct comparison *comparison);
/* Adds a verdict, and returns it. */
const struct verdict *comparison_judge(struct comparison *comparison, struct threshold threshold);
void comparison_free(struct comparison *comparison);
/* NaN when it rose from zero, or when either side is below zero. */
double comparison_change_percent(const struct change *change);
