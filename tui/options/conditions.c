#include "tui/options/conditions.h"

#include "decode/gauge.h"
#include "decode/support/text.h"
#include "tui/options/quantity.h"
#include "views/text/gauge_words.h"

#include <stdlib.h>
#include <string.h>

#define QUOTE_IT "; quote it, or the shell takes the > for itself"

/* NAME>AMOUNT, without its spaces. */
struct parts {
    char name[64];
    char *amount; /* NULL without a ">" */
};

static void split(const char *text, struct parts *parts)
{
    size_t length = 0;
    *parts = (struct parts){0};
    for (; *text && length < sizeof parts->name - 1; text++)
        if (*text != ' ')
            parts->name[length++] = *text;
    char *sign = *text ? NULL : strchr(parts->name, '>');
    if (sign) {
        *sign = '\0';
        parts->amount = sign + 1;
    }
}

static bool cut_suffix(char *text, const char *suffix)
{
    size_t length = strlen(text), suffix_length = strlen(suffix);
    if (length < suffix_length || !text_equal_ignoring_case(text + length - suffix_length, suffix))
        return false;
    text[length - suffix_length] = '\0';
    return true;
}

static bool read_plain(const char *text, double *value)
{
    char *end;
    *value = strtod(text, &end);
    return end != text && !*end && !text[strspn(text, "0123456789.")] && *value < 1e15;
}

static bool read_watts(char *text, double *watts)
{
    bool is_milli = cut_suffix(text, "mW");
    bool fits = (is_milli || cut_suffix(text, "W")) && read_plain(text, watts);
    if (fits && is_milli)
        *watts /= 1000;
    return fits;
}

/* The unit is never left to be guessed: "busy>50" could mean percent as well as milliseconds. */
static bool read_amount(char *text, enum unit unit, double *value)
{
    struct fault ignored;
    uint64_t bytes = 0;
    int64_t length_ns = 0;
    bool fits;
    if (unit == UNIT_WATTS)
        return read_watts(text, value);
    if (unit != UNIT_NS && unit != UNIT_BYTES_PER_S)
        return cut_suffix(text, unit_table[unit].symbol) && read_plain(text, value);
    if (unit == UNIT_NS)
        fits = !read_plain(text, value) && quantity_parse_duration(text, &length_ns, &ignored);
    else
        fits = cut_suffix(text, "/s") && quantity_parse_size(text, &bytes, &ignored);
    *value = unit == UNIT_NS ? (double)length_ns : (double)bytes;
    return fits;
}

static bool refuse(const char *text, const struct parts *parts, const char *example,
                   struct fault *fault)
{
    const char *comma = parts->amount ? strchr(parts->amount, ',') : NULL;
    if (comma && comma[1] >= '0' && comma[1] <= '9')
        return fault_set(fault,
                         "'%s' has a comma; give a fraction a point and thousands no mark, and "
                         "write it like '%s'",
                         text, example);
    return fault_set(fault, "'%s' is not a condition; write it like '%s'%s", text, example,
                     parts->amount || strpbrk(text, "<=") ? "" : QUOTE_IT);
}

/* A name that says the unit leaves nothing to guess, so "watts>15" needs no other. */
static bool parse_gauge_trigger(const char *text, struct parts *parts, const struct gauge_row *row,
                                struct trigger *trigger, struct fault *fault)
{
    const char *symbol = unit_table[row->unit].symbol;
    bool names_unit = strcmp(gauge_words_key(row).text, row->key) == 0;
    double limit;
    if (!parts->amount || !((names_unit && read_plain(parts->amount, &limit)) ||
                            read_amount(parts->amount, row->unit, &limit)))
        return refuse(text, parts, format_word("%s>15%s", row->key, symbol).text, fault);
    /* A decimal fraction may come out a hair below its whole step. */
    double steps = limit / gauge_in_unit(row, 1) + 1e-6;
    if (steps >= GAUGE_STEP_LIMIT)
        return fault_set(fault, "'%s' could never fire: no value above %.15g%s is kept", text,
                         gauge_in_unit(row, GAUGE_STEP_LIMIT), unit_table[row->unit].suffix);
    *trigger = (struct trigger){TRIGGER_GAUGE, (int64_t)steps, text, row};
    return true;
}

bool condition_parse_trigger(const char *text, struct trigger *trigger, struct fault *fault)
{
    static const struct {
        const char *name, *example;
        enum unit unit;
    } kinds[] = {
        [TRIGGER_WAKES] = {"wakes", "wakes>2000/s", UNIT_PER_S},
        [TRIGGER_BUSY] = {"busy", "busy>50ms", UNIT_NS},
        [TRIGGER_GROWTH] = {"growth", "growth>1MiB/s", UNIT_BYTES_PER_S},
        [TRIGGER_DPC] = {"dpc", "dpc>1ms", UNIT_NS},
        [TRIGGER_SILENT] = {"silent", "silent>2s", UNIT_NS},
    };
    struct parts parts;
    double limit;
    split(text, &parts);
    *trigger = (struct trigger){TRIGGER_SIGNAL, 0, text, NULL};
    if (text_equal_ignoring_case(parts.name, "signal") && !parts.amount)
        return true;
    for (size_t kind = 0; kind < COUNT_OF(kinds); kind++) {
        if (!text_equal_ignoring_case(parts.name, kinds[kind].name))
            continue;
        if (!parts.amount || !read_amount(parts.amount, kinds[kind].unit, &limit))
            return refuse(text, &parts, kinds[kind].example, fault);
        *trigger = (struct trigger){(enum trigger_kind)kind, (int64_t)limit, text, NULL};
        return kind != TRIGGER_SILENT || trigger->limit >= NS_PER_S ||
               fault_set(fault, "a silence under 1s is not noticed; write it like 'silent>2s'");
    }
    GAUGE_EACH (row)
        if (row->scope == SCOPE_MACHINE && text_equal_ignoring_case(parts.name, row->key))
            return parse_gauge_trigger(text, &parts, row, trigger, fault);
    return fault_set(fault,
                     "'%s' is not a condition; write one like 'wakes>2000/s', 'busy>50ms', "
                     "'growth>1MiB/s', 'dpc>1ms', 'silent>2s', 'watts>15', 'battery_watts>20' or "
                     "'signal'",
                     text);
}

static bool read_rise(struct parts *parts, enum unit unit, struct threshold *threshold)
{
    return parts->amount && parts->amount[0] == '+' &&
           read_amount(parts->amount + 1, threshold->is_relative ? UNIT_PERCENT : unit,
                       &threshold->rise);
}

/* Zones have no value for the machine, and more time in an idle state is no fault. */
static bool may_fail_by_rising(const struct gauge_row *row)
{
    return row->across != ACROSS_NONE && !row->state;
}

/* A share rises by points, and any other gauge by a proportion or in its own unit. */
static bool parse_gauge_threshold(const char *text, struct parts *parts,
                                  const struct gauge_row *row, struct threshold *threshold,
                                  struct fault *fault)
{
    char example[160] = "";
    if (!may_fail_by_rising(row))
        return fault_set(fault, "'%s' is not a condition: %s; write one like 'watts>+10%%'", text,
                         row->state ? "more time in an idle state is no fault"
                                    : "zones overlap, so they have no one value");
    text_append(example, sizeof example, "%s>+10%%", row->key);
    if (row->unit != UNIT_PERCENT)
        text_append(example, sizeof example, "' or '%s>+5%s", row->key,
                    unit_table[row->unit].symbol);
    *threshold = (struct threshold){.text = text,
                                    .metric_name = row->key,
                                    .is_relative = row->unit != UNIT_PERCENT && strchr(text, '%')};
    return read_rise(parts, row->unit, threshold) || refuse(text, parts, example, fault);
}

static bool refuse_threshold(const char *text, struct fault *fault)
{
    char keys[512] = "";
    GAUGE_EACH (row)
        if (row->home == HOME_POWER && may_fail_by_rising(row))
            text_append(keys, sizeof keys, "%s%s",
                        keys[0] ? ", " : ", or name a gauge: ", row->key);
    return fault_set(fault,
                     "'%s' is not a condition; write one like 'wakes>+10%%', 'busy>+5%%', "
                     "'growth>+100KiB/s' or 'dpc>+1ms'%s",
                     text, keys);
}

bool condition_parse_threshold(const char *text, struct threshold *threshold, struct fault *fault)
{
    static const struct {
        const char *name, *example;
        enum unit unit;
        struct threshold threshold;
    } kinds[] = {
        {"wakes",
         "wakes>+10%' or 'wakes>+100/s",
         UNIT_PER_S,
         {.metric_name = "wakeups", .guards_sleep = true}},
        {"busy", "busy>+5%", UNIT_PERCENT, {.metric_name = "busy"}},
        {"growth", "growth>+100KiB/s", UNIT_BYTES_PER_S, {.metric_name = "memory_growth"}},
        {"dpc",
         "dpc>+1ms",
         UNIT_NS,
         {.metric_name = "longest_interrupt", .kinds = {"dpc", "softirq"}}},
    };
    struct parts parts;
    split(text, &parts);
    for (size_t kind = 0; kind < COUNT_OF(kinds); kind++) {
        if (!text_equal_ignoring_case(parts.name, kinds[kind].name))
            continue;
        *threshold = kinds[kind].threshold;
        threshold->text = text;
        threshold->is_relative = kinds[kind].unit == UNIT_PER_S && strchr(text, '%');
        return read_rise(&parts, kinds[kind].unit, threshold) ||
               refuse(text, &parts, kinds[kind].example, fault);
    }
    GAUGE_EACH (row)
        if (row->home == HOME_POWER && text_equal_ignoring_case(parts.name, row->key))
            return parse_gauge_threshold(text, &parts, row, threshold, fault);
    return refuse_threshold(text, fault);
}
