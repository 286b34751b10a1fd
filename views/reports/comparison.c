#include "views/reports/comparison.h"

#include "decode/support/text.h"
#include "views/reports/weights.h"
#include "views/text/format.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Less than this part of a value is the rounding of sums taken in another order. */
#define ROUNDING 1e-12

const char *const side_names[SIDE_COUNT] = {
    [BEFORE] = "before",
    [AFTER] = "after",
};

static char *add_unshared(struct comparison *self, const char *section)
{
    struct unshared *unshared = ARRAY_PUSH(&self->unshared);
    *unshared = (struct unshared){.section = section};
    return unshared->text;
}

#define SAY_UNSHARED(self, section, ...)                                                           \
    text_append(add_unshared(self, section), sizeof((struct unshared){0}.text), __VA_ARGS__)

static void compare_setting(struct comparison *self, const char *section, const char *key,
                            const char *title)
{
    const char *before = value_text(value_get(self->reports[BEFORE], section), key);
    const char *after = value_text(value_get(self->reports[AFTER], section), key);
    if (before && after && strcmp(before, after) != 0)
        SAY_UNSHARED(self, section, "%s: %.100s before, %.100s after", title, before, after);
}

/* One of the rows may be NULL, which counts as zero. */
static void add_change(struct comparison *self, const struct metric *metric,
                       const struct metric_sample *before, const struct metric_sample *after)
{
    struct change change = {metric, before ? before : after, before ? before->value : 0,
                            after ? after->value : 0, weights_of_change(metric, before, after)};
    self->compared++;
    if (fabs(change.after - change.before) > ROUNDING * fabs(change.before))
        *ARRAY_PUSH(&self->changes) = change;
}

static const struct metric_samples *lists_of(const struct comparison *self, const char *name)
{
    return self->lists[metric_table_find(&self->metrics, name) - self->metrics.items];
}

/* Among rows whose first label is a process's name. */
static bool has_process_of(const struct metric_samples *list, const struct metric_sample *row)
{
    return metric_samples_find(list, &(struct metric_sample){.labels = {row->labels[0]}});
}

/* A thread that is not listed woke nobody. A CPU that is not listed was not seen, and a program
 * that did not run has no size. One that ran and has no stack at all was not a target. */
static bool absent_is_zero(const struct comparison *self, const struct metric *metric,
                           const struct metric_sample *row, enum side side)
{
    if (strcmp(metric->name, "stack_count") == 0)
        return has_process_of(&lists_of(self, metric->name)[side], row) ||
               !has_process_of(&lists_of(self, "process_cpu")[side], row);
    return metric->is_open && metric->unit != UNIT_BYTES;
}

/* What the rows of a metric that is not open are of, such as " by CPU"; or "". */
static struct word by_what(const struct metric *metric)
{
    const char *label = metric->is_open ? NULL : metric->labels[0].name;
    return label && strcmp(label, "basis") != 0
               ? format_word(" by %s", strcmp(label, "cpu") == 0 ? "CPU" : label)
               : (struct word){""};
}

static void compare_rows(struct comparison *self, const struct metric *metric,
                         const struct metric_samples lists[SIDE_COUNT])
{
    size_t at[SIDE_COUNT] = {0}, alone[SIDE_COUNT] = {0};
    while (at[BEFORE] < lists[BEFORE].count || at[AFTER] < lists[AFTER].count) {
        int order = at[BEFORE] == lists[BEFORE].count ? 1
                    : at[AFTER] == lists[AFTER].count
                        ? -1
                        : metric_compare_labels(&lists[BEFORE].items[at[BEFORE]],
                                                &lists[AFTER].items[at[AFTER]]);
        const struct metric_sample *before = order <= 0 ? &lists[BEFORE].items[at[BEFORE]++] : NULL;
        const struct metric_sample *after = order >= 0 ? &lists[AFTER].items[at[AFTER]++] : NULL;
        int side = order <= 0 ? BEFORE : AFTER;
        const struct metric_sample *row = &lists[side].items[at[side] - 1];
        if (order == 0 || absent_is_zero(self, metric, row, side == BEFORE ? AFTER : BEFORE))
            add_change(self, metric, before, after);
        else
            alone[side]++;
    }
    for (int side = BEFORE; side < SIDE_COUNT; side++)
        if (alone[side] > 0 && !(metric->is_open && metric->unit == UNIT_BYTES))
            SAY_UNSHARED(self, metric->path[0], "%s%s: %zu of %zu rows only %s", metric->title,
                         by_what(metric).text, alone[side], lists[side].count, side_names[side]);
}

static void compare_metric(struct comparison *self, size_t index)
{
    const struct metric *metric = &self->metrics.items[index];
    const char *section = metric->path[0];
    struct metric_samples *lists = self->lists[index];
    char mismatch[MISMATCH_BYTES];
    for (int side = BEFORE; side < SIDE_COUNT; side++)
        if (!metric->is_not_for_diff)
            lists[side] = metric_samples_of(self->reports[side], metric);
    if (saving_find_mismatch(metric->name, self->reports[BEFORE], self->reports[AFTER], mismatch))
        SAY_UNSHARED(self, section, "%s", mismatch);
    else if (lists[BEFORE].is_known && lists[AFTER].is_known)
        compare_rows(self, metric, lists);

    bool has_before = value_get(self->reports[BEFORE], section);
    bool has_after = value_get(self->reports[AFTER], section);
    if (has_before == has_after && lists[BEFORE].is_known != lists[AFTER].is_known) {
        SAY_UNSHARED(self, section, "%s%s: only %s", metric->title, by_what(metric).text,
                     side_names[lists[AFTER].is_known]);
    } else if (has_before != has_after &&
               (index == 0 || strcmp(self->metrics.items[index - 1].path[0], section) != 0)) {
        const char *why = value_text(value_get(self->reports[has_before], "unavailable"), section);
        SAY_UNSHARED(self, section, "all %s figures: only %s (%s: %.300s)", section,
                     side_names[has_after], side_names[has_before], why ? why : "none");
    }
}

static int largest_first(const void *one, const void *other)
{
    const struct change *a = one, *b = other;
    if (a->weight != b->weight)
        return ORDER(b->weight, a->weight);
    return a->metric != b->metric ? ORDER(a->metric, b->metric)
                                  : metric_compare_labels(a->row, b->row);
}

static struct sleep_figures sleep_figures_of(const struct comparison *self, enum side side)
{
    return (struct sleep_figures){.wakeups = &lists_of(self, "wakeups")[side],
                                  .busy = &lists_of(self, "busy")[side],
                                  .all_idle = &lists_of(self, "all_idle")[side],
                                  .cpu_busy = &lists_of(self, "cpu_busy")[side],
                                  .waker_wakeups = &lists_of(self, "waker_wakeups")[side],
                                  .thread_wakeups = &lists_of(self, "thread_wakeups")[side],
                                  .process_cpu = &lists_of(self, "process_cpu")[side],
                                  .process_wakeups = &lists_of(self, "process_wakeups")[side]};
}

static struct power_figures power_figures_of(const struct comparison *self, enum side side)
{
    return (struct power_figures){
        .report = self->reports[side],
        .watts = &lists_of(self, "watts")[side],
        .battery_watts = &lists_of(self, "battery_watts")[side],
        .package_measured_state = &lists_of(self, "package_measured_state")[side],
        .cpu_measured_state = &lists_of(self, "cpu_measured_state")[side]};
}

/* NULL when `row` is, or when it has not changed. */
static struct change *find_change(const struct comparison *self, const char *metric_name,
                                  const struct metric_sample *row)
{
    ARRAY_EACH (change, &self->changes)
        if (row && strcmp(change->metric->name, metric_name) == 0 &&
            metric_compare_labels(change->row, row) == 0)
            return change;
    return NULL;
}

/* The other large changes are what a spinner did to the machine, so it goes before them. */
static void find_spinner(struct comparison *self)
{
    double greatest_weight = 0;
    self->spinner =
        regressions_find_spinner(sleep_figures_of(self, BEFORE), sleep_figures_of(self, AFTER));
    struct change *spin = find_change(self, "process_cpu", self->spinner.row);
    ARRAY_EACH (change, &self->changes)
        greatest_weight = MAX(greatest_weight, change->weight);
    if (spin)
        spin->weight += greatest_weight;
}

void comparison_make(struct comparison *self)
{
    compare_setting(self, "source", "system", "system");
    compare_setting(self, "source", "cpu_model", "processor");
    compare_setting(self, "source", "cpu_count", "CPUs");
    compare_setting(self, "idle", "basis", "basis of the idle figures");
    compare_setting(self, "running", "basis", "basis of who ran");
    compare_setting(self, "perf", "frequency_basis", "frequency");
    compare_setting(self, "dump", "bugcheck", "bugcheck");
    compare_setting(self, "dump", "suspect", "suspect");
    self->metrics = metric_table_make();
    self->lists = array_allocate(self->metrics.count, sizeof *self->lists);
    for (size_t i = 0; i < self->metrics.count; i++)
        compare_metric(self, i);
    find_spinner(self);
    self->saving = saving_of(power_figures_of(self, BEFORE), power_figures_of(self, AFTER));
    ARRAY_SORT(&self->changes, largest_first);
}

double comparison_change_percent(const struct change *change)
{
    return change->before > 0 && change->after >= 0
               ? 100 * (change->after - change->before) / change->before
               : (double)NAN;
}

static bool is_covered(const struct threshold *threshold, const struct change *change)
{
    if (strcmp(change->metric->name, threshold->metric_name) != 0)
        return false;
    if (!threshold->kinds[0])
        return true;
    const char *kind = change->row->labels[metric_label_count(change->metric) - 1];
    return strcmp(kind, threshold->kinds[0]) == 0 || strcmp(kind, threshold->kinds[1]) == 0;
}

static double allowed_rise(const struct threshold *threshold, double before)
{
    return threshold->is_relative ? fabs(before) * threshold->rise / 100 : threshold->rise;
}

static struct verdict judge_figure(const struct comparison *self, struct threshold threshold)
{
    const struct metric_samples *lists = lists_of(self, threshold.metric_name);
    struct verdict verdict = {.threshold = threshold,
                              .is_known = lists[BEFORE].is_known && lists[AFTER].is_known};
    double worst_excess = -(double)INFINITY;
    if (saving_find_mismatch(threshold.metric_name, self->reports[BEFORE], self->reports[AFTER],
                             verdict.mismatch))
        verdict.is_known = false;
    ARRAY_EACH (change, &self->changes) {
        double allowed = allowed_rise(&threshold, change->before);
        /* Memory that was shrinking, and shrinks less or has gone, has not grown. */
        double excess = MAX(change->after, 0) - MAX(change->before, 0) - allowed;
        if (!is_covered(&threshold, change) || excess <= worst_excess)
            continue;
        worst_excess = excess;
        verdict.worst = *change;
        verdict.is_exceeded = excess > ROUNDING * fabs(change->after);
    }
    return verdict;
}

static void add_finding(const struct comparison *self, struct verdict *verdict,
                        struct regression finding, const char *metric_name, bool is_proof)
{
    const struct change *culprit = find_change(self, metric_name, finding.row);
    if (!finding.text[0])
        return;
    verdict->is_known |= is_proof;
    verdict->is_exceeded |= is_proof;
    verdict->finding = finding;
    verdict->culprit = culprit ? *culprit : (struct change){0};
}

/* Threads wake for many small reasons, so here a proportion allows at least a notable change. And
 * programs come and go, so a new one counts only where there is no other figure. */
static void judge_own_wakeups(const struct comparison *self, struct verdict *verdict)
{
    struct sleep_figures before = sleep_figures_of(self, BEFORE);
    struct sleep_figures after = sleep_figures_of(self, AFTER);
    if (!before.thread_wakeups->is_known || !after.thread_wakeups->is_known)
        return;
    enum wakeups_role role = regressions_wakeups_role(before, after);
    const struct metric_sample *total = before.thread_wakeups->items;
    const struct change *change = find_change(self, "thread_wakeups", total);
    double allowed = allowed_rise(&verdict->threshold, total->value);
    if (verdict->threshold.is_relative)
        allowed = MAX(allowed, unit_table[UNIT_PER_S].notable_change);
    if (role == WAKEUPS_STAND_IN)
        *verdict = (struct verdict){.threshold = verdict->threshold,
                                    .is_known = true,
                                    .worst = change ? *change : (struct change){0}};
    bool all_rose = change && change->after - change->before > allowed;
    bool may_be_new = role == WAKEUPS_STAND_IN ? all_rose : verdict->is_exceeded;
    add_finding(self, verdict, regressions_find_waker(before, after, allowed, may_be_new),
                "process_wakeups", all_rose && role != WAKEUPS_EXPLAIN);
}

const struct verdict *comparison_judge(struct comparison *self, struct threshold threshold)
{
    struct verdict verdict = judge_figure(self, threshold);
    if (threshold.guards_sleep) {
        judge_own_wakeups(self, &verdict);
        add_finding(self, &verdict, self->spinner, "process_cpu", true);
    }
    *ARRAY_PUSH(&self->verdicts) = verdict;
    return &self->verdicts.items[self->verdicts.count - 1];
}

void comparison_free(struct comparison *self)
{
    for (size_t i = 0; self->lists && i < self->metrics.count; i++)
        for (int side = BEFORE; side < SIDE_COUNT; side++)
            metric_samples_free(&self->lists[i][side]);
    free(self->lists);
    ARRAY_FREE(&self->metrics);
    ARRAY_FREE(&self->changes);
    ARRAY_FREE(&self->unshared);
    ARRAY_FREE(&self->verdicts);
}
