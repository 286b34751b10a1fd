#include "views/reports/saving.h"

#include "decode/gauge.h"
#include "decode/support/text.h"
#include "views/text/format.h"

#include <math.h>
#include <string.h>

/* Two runs of the same thing differ by this much, in percent of their watts or in points. */
#define NOISE_PERCENT 1.0

#define SAY(saving, ...) text_append((saving)->text, sizeof(saving)->text, __VA_ARGS__)

static bool has_text(const struct value *object, const char *key, const char *text)
{
    return value_text(object, key) && strcmp(value_text(object, key), text) == 0;
}

struct watts_source {
    char text[LABEL_BYTES];
};

/* Such as "package 0" or "the battery"; "" without watts. Only the zones that count towards the
 * figure tell it apart, and packages go by their numbers, since each interface has its own names.
 */
static struct watts_source source_of(const struct value *report)
{
    const struct value *power = value_get(report, "power"), *machine = value_get(power, "machine");
    const struct value *zones = value_get(power, "zones"), *counted = NULL;
    bool is_packages = has_text(machine, "basis", "packages");
    struct watts_source source = {""};
    size_t count = 0;
    if (is_unknown(value_number(machine, "watts")) || !value_text(machine, "basis"))
        return source;
    for (size_t i = 0; zones && i < zones->members.count; i++) {
        if (is_packages && !has_text(&zones->members.items[i], "kind", "package"))
            continue;
        counted = &zones->members.items[i];
        count++;
    }
    const char *number = value_text(counted, "package"), *name = value_text(counted, "name");
    if (is_packages && count == 1)
        text_append(source.text, sizeof source.text, "package %s", number ? number : "0");
    else if (is_packages)
        text_append(source.text, sizeof source.text, "%zu packages", count);
    else if (has_text(machine, "basis", "zone") && name)
        text_append(source.text, sizeof source.text, "the zone %s", name);
    else
        text_append(source.text, sizeof source.text, "the %s", value_text(machine, "basis"));
    return source;
}

/* A mean speaks for a capture if it covers most of it. A short one may lack its first second. */
static bool find_sliver(const char *metric_name, const struct value *report, const char *side,
                        char text[MISMATCH_BYTES])
{
    static const struct {
        const char *metric_name, *key, *subject;
    } draws[] = {{"watts", "machine", "the watts"},
                 {"battery_watts", "battery", "the battery's watts"},
                 {"zone_watts", "zones", "a zone's watts"}};
    double awake_ns = metric_awake_ns(report);
    double least_ns = awake_ns - MAX(awake_ns / 5, MIN(awake_ns / 2, NS_PER_S));
    for (size_t i = 0; i < COUNT_OF(draws); i++) {
        const struct value *found = value_get(value_get(report, "power"), draws[i].key);
        if (!found || strcmp(metric_name, draws[i].metric_name) != 0)
            continue;
        bool is_list = found->type == VALUE_LIST;
        for (size_t at = 0; !text[0] && at < (is_list ? found->members.count : 1); at++) {
            double known_ns = value_number(is_list ? &found->members.items[at] : found, "known_ns");
            if (known_ns > 0 && known_ns < least_ns)
                text_append(text, MISMATCH_BYTES, "%s are known for only %s of the %s %s",
                            draws[i].subject, format_length((int64_t)known_ns).text,
                            format_length((int64_t)awake_ns).text, side);
        }
    }
    return text[0];
}

bool saving_find_mismatch(const char *metric_name, const struct value *before,
                          const struct value *after, char text[MISMATCH_BYTES])
{
    text[0] = '\0';
    if (strcmp(metric_name, "watts") == 0) {
        struct watts_source was = source_of(before), is = source_of(after);
        if (was.text[0] && is.text[0] && strcmp(was.text, is.text) != 0)
            text_append(text, MISMATCH_BYTES, "the watts are of %s before, but of %s after",
                        was.text, is.text);
    }
    return find_sliver(metric_name, before, "before", text) ||
           find_sliver(metric_name, after, "after", text);
}

static void say_outcome(struct saving *self, const char *figure, double before, double after)
{
    self->figure = figure;
    self->watts = before - after;
    self->percent = before > 0 ? 100 * self->watts / before : (double)NAN;
    struct word amount = format_quantity(UNIT_WATTS, fabs(self->watts));
    struct word share = format_word(before > 0 ? " (%.0f%%)" : "", fabs(self->percent));
    if (fabs(self->watts) <= before * NOISE_PERCENT / 100)
        SAY(self, "About the same power: ");
    else if (self->watts > 0)
        SAY(self, "Saved %s%s: ", amount.text, share.text);
    else
        SAY(self, "Cost %s more%s: ", amount.text, share.text);
}

static void say_watts(struct saving *self, const char *figure, const char *source,
                      const struct metric_samples *before, const struct metric_samples *after)
{
    if (before->count == 0 || after->count == 0)
        return;
    if (self->figure)
        SAY(self, "; ");
    else
        say_outcome(self, figure, before->items->value, after->items->value);
    SAY(self, "%s went from %s to %s", source,
        format_quantity(UNIT_WATTS, before->items->value).text,
        format_quantity(UNIT_WATTS, after->items->value).text);
}

struct shift {
    double before, after;
};

/* The mean over the packages or CPUs that both have. Each row's second label is its state. */
static struct shift shift_of(const struct gauge_row *row, const struct metric_samples *before,
                             const struct metric_samples *after)
{
    struct shift sum = {0};
    double count = 0;
    ARRAY_EACH (was, before) {
        const struct metric_sample *is = metric_samples_find(after, was);
        if (!is || strcmp(was->labels[1], row->state) != 0)
            continue;
        sum.before += was->value;
        sum.after += is->value;
        count++;
    }
    return count > 0 ? (struct shift){sum.before / count, sum.after / count} : sum;
}

/* Time moves from one state to another, so the deepest of those that moved much tells most. */
static bool say_residency(struct saving *self, enum gauge_scope scope,
                          const struct metric_samples *before, const struct metric_samples *after)
{
    const struct gauge_row *deepest = NULL;
    struct shift told = {0};
    double most_points = 0;
    GAUGE_EACH (row) {
        if (!row->state || row->scope != scope)
            continue;
        struct shift shift = shift_of(row, before, after);
        double points = fabs(shift.after - shift.before);
        most_points = MAX(most_points, points);
        if (points <= NOISE_PERCENT || points < most_points / 4)
            continue;
        deepest = row;
        told = shift;
    }
    if (deepest)
        SAY(self, "%s time in %s %s from %s to %s", self->text[0] ? "; measured" : "Measured",
            deepest->label, told.after > told.before ? "rose" : "fell",
            format_quantity(UNIT_PERCENT, told.before).text,
            format_quantity(UNIT_PERCENT, told.after).text);
    return deepest;
}

struct saving saving_of(struct power_figures before, struct power_figures after)
{
    struct saving self = {.watts = NAN, .percent = NAN};
    struct watts_source source = source_of(before.report);
    char mismatch[MISMATCH_BYTES], battery_mismatch[MISMATCH_BYTES];
    if (!saving_find_mismatch("watts", before.report, after.report, mismatch))
        say_watts(&self, "watts", source.text, before.watts, after.watts);
    if ((!self.figure || strcmp(source.text, "the battery") != 0) &&
        !saving_find_mismatch("battery_watts", before.report, after.report, battery_mismatch))
        say_watts(&self, "battery_watts", "the battery", before.battery_watts, after.battery_watts);
    if (!self.figure && mismatch[0])
        SAY(&self, "No saving can be told: %s", mismatch);
    if (!say_residency(&self, SCOPE_PACKAGE, before.package_measured_state,
                       after.package_measured_state))
        say_residency(&self, SCOPE_CORE, before.cpu_measured_state, after.cpu_measured_state);
    if (self.text[0])
        SAY(&self, ".");
    return self;
}
