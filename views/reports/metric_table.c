#include "views/reports/metric_table.h"

#include "decode/support/text.h"
#include "views/text/gauge_words.h"

#include <string.h>

/* clang-format off */
#define BY_CPU .labels = {{.name = "cpu"}}
#define BY_ROUTINE .labels = {{.name = "module"}, {.name = "kind"}}, .is_open = true, \
    .empty_means_none = true
#define BY_PROCESS .labels = {{"process", "name"}}, .is_open = true

static const struct metric activity_metrics[] = {
    {"wakeups", "wake-ups", "Idle periods that ended, on all CPUs.",
     {"idle", "cpus"}, "wakes_per_s", .unit = UNIT_PER_S},
    {"busy", "busy", "Share of the CPUs' time spent out of idle.",
     {"idle", "cpus"}, "busy_ns", .aggregation = AGGREGATE_PER_SEEN_TIME, .unit = UNIT_PERCENT},
    {"all_idle", "all idle together", "Share of the time in which every CPU was idle.",
     {"idle", "all"}, "idle_ns", .aggregation = AGGREGATE_PER_SEEN_TIME, .unit = UNIT_PERCENT},
    {"platform_idle", "platform idle", "Share of the time in a platform idle state.",
     {"idle", "platform"}, "idle_ns", .aggregation = AGGREGATE_PER_WINDOW, .unit = UNIT_PERCENT},
    {"failed_idle_entries", "failed idle entries", "Attempts to go idle that failed.",
     {"idle", "cpus"}, "failed", .aggregation = AGGREGATE_PER_WINDOW, .unit = UNIT_PER_S},
    {"cpu_wakeups", "wake-ups", "Idle periods that ended.",
     {"idle", "cpus"}, "wakes_per_s", BY_CPU, .unit = UNIT_PER_S},
    {"cpu_busy", "busy", "Share of the time spent out of idle.",
     {"idle", "cpus"}, "busy_ns", BY_CPU, .aggregation = AGGREGATE_PER_SEEN_TIME, .unit = UNIT_PERCENT},
    {"cpu_idle_state", "requested state", "Share of the time in an idle state that the OS requested.",
     {"idle", "cpus", "states"}, "idle_ns",
     .labels = {{.name = "cpu"}, {.name = "index"}, {"state", "name"}},
     .aggregation = AGGREGATE_PER_SEEN_TIME, .unit = UNIT_PERCENT},

    {"waker_wakeups", "wake-ups caused", "Idle periods ended, by what ended them.",
     {"wakers"}, "count",
     .labels = {{.name = "process"}, {.name = "thread"}, {.name = "module"}, {.name = "cause"}},
     .aggregation = AGGREGATE_PER_WINDOW, .unit = UNIT_PER_S, .is_open = true, .empty_means_none = true},
    {"interrupts", "interrupts", "DPCs, ISRs and other interrupts that ran.",
     {"interrupts"}, "count", BY_ROUTINE, .aggregation = AGGREGATE_PER_WINDOW, .unit = UNIT_PER_S},
    {"interrupt_time", "interrupt time", "Time in interrupts, as a share of one CPU.",
     {"interrupts"}, "total_ns", BY_ROUTINE, .aggregation = AGGREGATE_PER_WINDOW, .unit = UNIT_PERCENT},
    {"longest_interrupt", "longest run", "The longest single run of an interrupt.",
     {"interrupts"}, "max_ns", BY_ROUTINE, .aggregation = AGGREGATE_MAX, .unit = UNIT_NS},

    {"thread_wakeups", "own wake-ups", "Times that threads stopped waiting, on idle or busy CPUs.",
     {"running"}, "wakeups_per_s", .unit = UNIT_PER_S},
    {"process_cpu", "CPU time", "CPU time of the processes of one name, as a share of one CPU.",
     {"running", "processes"}, "cpu_percent", BY_PROCESS, .unit = UNIT_PERCENT},
    {"process_wakeups", "own wake-ups", "Times that the processes of one name stopped waiting.",
     {"running", "processes"}, "wakeups_per_s", BY_PROCESS, .unit = UNIT_PER_S,
     .sums_known_rows = true},
    {"stack_count", "stack", "Waits, wake-ups of others or CPU samples at one call stack.",
     {"stacks"}, "per_s", .labels = {{.name = "process"}, {"stack", "summary"}, {.name = "kind"}},
     .unit = UNIT_PER_S, .is_open = true, .empty_means_none = true, .is_for_diff_only = true},

    {"cpu_utility", "utility", "Busy time weighed by delivered performance.",
     {"perf", "cpus"}, "utility_percent", BY_CPU, .unit = UNIT_PERCENT},
    /* Its basis keeps `diff` from comparing a request with a delivery. */
    {"cpu_frequency", "frequency", "The delivered frequency where that is known, and else the requested one.",
     {"perf", "cpus"}, "frequency_mhz", .unit = UNIT_MHZ,
     .labels = {{.name = "cpu"}, {"kind", "frequency_basis", .is_for_diff_only = true}}},
    {"cpu_requested_frequency", "requested frequency", "The mean frequency that the OS requested.",
     {"perf", "cpus"}, "mean_requested_mhz", BY_CPU, .unit = UNIT_MHZ, .is_not_for_diff = true},
    {"cpu_delivered_frequency", "delivered frequency", "The mean frequency that the hardware delivered.",
     {"perf", "cpus"}, "delivered_mhz", BY_CPU, .unit = UNIT_MHZ, .is_not_for_diff = true},
};

static const struct metric request_metrics[] = {
    {"cpu_floor", "requested floor", "The least performance that the OS allows, of nominal.",
     {"perf", "cpus", "request"}, "min_percent", BY_CPU, .unit = UNIT_PERCENT},
    {"cpu_ceiling", "requested ceiling", "The most performance that the OS allows, of nominal.",
     {"perf", "cpus", "request"}, "max_percent", BY_CPU, .unit = UNIT_PERCENT},
    {"cpu_request_min", "requested min", "The lowest performance level that the OS allows.",
     {"perf", "cpus", "request"}, "min", BY_CPU, .unit = UNIT_PLAIN},
    {"cpu_request_max", "requested max", "The highest performance level that the OS allows.",
     {"perf", "cpus", "request"}, "max", BY_CPU, .unit = UNIT_PLAIN},
    {"cpu_request_desired", "requested level", "The performance level that the OS asks for.",
     {"perf", "cpus", "request"}, "desired", BY_CPU, .unit = UNIT_PLAIN},
    {"cpu_request_epp", "EPP", "The preference from performance (0) to energy (255).",
     {"perf", "cpus", "request"}, "epp", BY_CPU, .unit = UNIT_PLAIN},
};

/* The report gives these a place of their own. A new row of the gauge table needs none here. */
#define MEASURED_STATE(part) "measured state", \
    "Share of the time in an idle state, as the hardware measured it for the " part "."
static const struct metric power_metrics[] = {
    {"package_measured_state", MEASURED_STATE("package"),
     {"power", "packages", "residency"}, "percent",
     .labels = {{.name = "package"}, {"state", "name"}}, .unit = UNIT_PERCENT},
    {"cpu_measured_state", MEASURED_STATE("CPU's core"),
     {"power", "cpus", "residency"}, "percent",
     .labels = {{.name = "cpu"}, {"state", "name"}}, .unit = UNIT_PERCENT},
    {"battery_charge", "charge", "Share of the batteries' capacity that they hold at the end.",
     {"power", "battery"}, "charge_percent", .unit = UNIT_PERCENT, .is_not_for_diff = true},
};

static const struct metric other_metrics[] = {
    {"memory_growth", "memory growth", "Growth of the processes of one name.",
     {"heap", "processes"}, "growth_bytes_per_s", BY_PROCESS, .unit = UNIT_BYTES_PER_S},
    {"memory_private", "private memory", "Private memory of the processes of one name.",
     {"heap", "processes"}, "private_bytes", BY_PROCESS, .unit = UNIT_BYTES},
    {"stack_growth", "heap growth", "Growth of what one call stack allocated.",
     {"heap", "processes", "stacks"}, "growth_bytes_per_s",
     .labels = {{"process", "name"}, {"stack", "summary"}}, .unit = UNIT_BYTES_PER_S,
     .is_open = true, .empty_means_none = true, .is_for_diff_only = true},

    {"trace_instructions", "instructions a snapshot", "Mean instructions in a trace snapshot.",
     {"traces"}, "instructions", .aggregation = AGGREGATE_MEAN, .unit = UNIT_PLAIN},
    {"trace_errors", "errors a snapshot", "Mean decoding errors in a trace snapshot.",
     {"traces"}, "errors", .aggregation = AGGREGATE_MEAN, .unit = UNIT_PLAIN},

    {"dump_idle_cpus", "idle CPUs", "CPUs that were idle at the crash.",
     {"dump"}, "idle", .aggregation = AGGREGATE_LISTED_CPUS, .unit = UNIT_PLAIN},
    {"dump_deep_idle_cpus", "CPUs in deep idle", "CPUs that were in deep idle at the crash.",
     {"dump"}, "deep_idle", .aggregation = AGGREGATE_LISTED_CPUS, .unit = UNIT_PLAIN},
    {"dump_parked_cpus", "parked CPUs", "CPUs that were parked at the crash.",
     {"dump"}, "parked", .aggregation = AGGREGATE_LISTED_CPUS, .unit = UNIT_PLAIN},
    {"dump_waiting_cpus", "CPUs waiting on an IPI", "CPUs that waited on an IPI at the crash.",
     {"dump"}, "ipi_waits", .aggregation = AGGREGATE_LISTED_CPUS, .unit = UNIT_PLAIN},
};
/* clang-format on */

static void add_all(struct metric_table *table, const struct metric *metrics, size_t count)
{
    for (size_t i = 0; i < count; i++)
        *ARRAY_PUSH(table) = metrics[i];
}

/* Its values for each CPU, core or package, or its one for the machine. */
static struct metric gauge_metric(const char *section, const struct gauge_row *row,
                                  enum gauge_scope scope)
{
    struct metric metric = {.title = row->label,
                            .help = row->help,
                            .path = {section, gauge_words_list_key(scope)},
                            .unit = row->unit};
    if (scope != SCOPE_MACHINE)
        metric.labels[0].name = gauge_scope_key(scope);
    if (scope != SCOPE_MACHINE && !text_starts_with(row->key, gauge_scope_key(scope)))
        text_append(metric.name, sizeof metric.name, "%s_", gauge_scope_key(scope));
    text_append(metric.name, sizeof metric.name, "%s", row->key);
    text_copy(metric.key, sizeof metric.key, gauge_words_key(row).text);
    if (scope == SCOPE_ZONE) {
        metric.labels[0].key = "name";
        metric.labels[1].name = "package";
        metric.labels[2].name = "kind";
        metric.aggregation = AGGREGATE_MAX; /* namesakes may overlap */
    }
    return metric;
}

static struct metric power_gauge_metric(const struct gauge_row *row, enum gauge_scope scope)
{
    struct metric metric = gauge_metric("power", row, scope);
    if (row->gauge == GAUGE_WATTS)
        metric.labels[0].name = "basis";
    if (row->gauge == GAUGE_BATTERY_WATTS)
        metric.path[1] = "battery";
    if (row->gauge == GAUGE_BATTERY_WATTS || row->gauge == GAUGE_ZONE_WATTS)
        text_copy(metric.key, sizeof metric.key, "watts");
    return metric;
}

struct metric_table metric_table_make(void)
{
    struct metric_table table = {0};
    add_all(&table, activity_metrics, COUNT_OF(activity_metrics));
    GAUGE_EACH (row)
        if (row->home == HOME_HWP && row->help)
            *ARRAY_PUSH(&table) = gauge_metric("perf", row, row->scope);
    add_all(&table, request_metrics, COUNT_OF(request_metrics));
    GAUGE_EACH (row) {
        if (row->home != HOME_POWER || row->state)
            continue;
        if (row->across != ACROSS_NONE)
            *ARRAY_PUSH(&table) = power_gauge_metric(row, SCOPE_MACHINE);
        if (row->scope != SCOPE_MACHINE)
            *ARRAY_PUSH(&table) = power_gauge_metric(row, row->scope);
    }
    add_all(&table, power_metrics, COUNT_OF(power_metrics));
    add_all(&table, other_metrics, COUNT_OF(other_metrics));
    return table;
}

const struct metric *metric_table_find(const struct metric_table *table, const char *name)
{
    ARRAY_EACH (metric, table)
        if (strcmp(metric->name, name) == 0)
            return metric;
    return NULL;
}
