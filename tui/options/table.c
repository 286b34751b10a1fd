#include "tui/options/table.h"

#include "decode/support/text.h"
#include "sources/symbols/places.h"
#include "tui/options/quantity.h"

#define SHORTEST_INTERVAL_NS (100 * NS_PER_MS)
#define LONGEST_INTERVAL_NS (3600 * NS_PER_S)

static bool set_positive(struct setting setting, int64_t *duration_ns)
{
    return quantity_parse_duration(setting.value, duration_ns, setting.fault) &&
           (*duration_ns > 0 || fault_set(setting.fault, "it must be more than zero"));
}

static bool set_duration(struct setting setting)
{
    return set_positive(setting, &setting.options->live.duration_ns);
}

static bool set_output(struct setting setting)
{
    setting.options->output = setting.value;
    return setting.value[0] || fault_set(setting.fault, "the name is empty");
}

static bool set_format(struct setting setting)
{
    setting.options->format_name = setting.value;
    return true;
}

static bool set_from(struct setting setting)
{
    return quantity_parse_duration(setting.value, &setting.options->window.from_ns, setting.fault);
}

static bool set_to(struct setting setting)
{
    return set_positive(setting, &setting.options->window.to_ns);
}

static bool set_offset(struct setting setting)
{
    char *end;
    setting.options->offset = strtoull(setting.value, &end, 10);
    return (end > setting.value && !*end && setting.options->offset < INT64_MAX / 2) ||
           fault_set(setting.fault, "'%s' is not a number of bytes", setting.value);
}

static bool set_buckets(struct setting setting)
{
    return quantity_parse_buckets(setting.value, &setting.options->buckets, setting.fault);
}

static bool set_collect(struct setting setting)
{
    static const struct {
        const char *name;
        enum collect flag;
    } kinds[] = {
        {"idle", COLLECT_IDLE},       {"perf", COLLECT_HWP},      {"wakers", COLLECT_WAKERS},
        {"memory", COLLECT_MEMORY},   {"heap", COLLECT_HEAP},     {"trace", COLLECT_PT},
        {"running", COLLECT_RUNNING}, {"stacks", COLLECT_STACKS}, {"power", COLLECT_POWER}};
    setting.options->live.collect = COLLECT_IDLE; /* every screen is drawn along its timeline */
    for (const char *at = setting.value;; at++) {
        size_t length = strcspn(at, ","), i = 0;
        while (i < COUNT_OF(kinds) &&
               (strlen(kinds[i].name) != length || strncmp(kinds[i].name, at, length) != 0))
            i++;
        if (i == COUNT_OF(kinds))
            return fault_set(setting.fault,
                             "'%.*s' is not one of idle, perf, wakers, running, memory, power, "
                             "stacks, heap and trace",
                             (int)length, at);
        setting.options->live.collect |= kinds[i].flag;
        at += length;
        if (!*at)
            return true;
    }
}

static bool set_id(struct setting setting, uint32_t *id)
{
    char *end;
    unsigned long long number = strtoull(setting.value, &end, 10);
    *id = (uint32_t)number;
    return (number >= 1 && number <= INT32_MAX && !*end) ||
           fault_set(setting.fault, "'%s' is not the number of a process or a thread",
                     setting.value);
}

static bool set_pid(struct setting setting)
{
    return set_id(setting, &setting.options->live.target_pid);
}

static bool set_tid(struct setting setting)
{
    return set_id(setting, &setting.options->live.target_tid);
}

static bool set_snapshot(struct setting setting)
{
    return set_id(setting, &setting.options->snapshot) ||
           fault_set(setting.fault, "'%s' is not a snapshot's number; the first is 1",
                     setting.value);
}

static bool set_stacks(struct setting setting)
{
    static const char *const names[] = {[FOLD_HEAP] = "heap",
                                        [FOLD_PT] = "trace",
                                        [FOLD_WAITS] = "wait",
                                        [FOLD_WAKES] = "wake",
                                        [FOLD_RUNS] = "run"};
    for (enum fold_choice fold = FOLD_HEAP; fold < COUNT_OF(names); fold++) {
        setting.options->fold = fold;
        if (strcmp(setting.value, names[fold]) == 0)
            return true;
    }
    return fault_set(setting.fault, "'%s' is not one of wait, wake, run, heap and trace",
                     setting.value);
}

static bool set_symbols(struct setting setting)
{
    return places_add(setting.value, setting.fault);
}

static bool set_interval(struct setting setting)
{
    int64_t *interval_ns = &setting.options->live.interval_ns;
    return quantity_parse_duration(setting.value, interval_ns, setting.fault) &&
           ((*interval_ns >= SHORTEST_INTERVAL_NS && *interval_ns <= LONGEST_INTERVAL_NS) ||
            fault_set(setting.fault, "it must lie between 100ms and 1h"));
}

static bool set_history(struct setting setting)
{
    uint64_t bytes;
    if (!quantity_parse_size(setting.value, &bytes, setting.fault))
        return false;
    setting.options->history_bytes = (size_t)MIN(bytes, SIZE_MAX / 2);
    return bytes >= 1000 * 1000 || fault_set(setting.fault, "it must be at least 1MB, as in 64MiB");
}

static bool set_heap_sample(struct setting setting)
{
    uint64_t bytes;
    if (!quantity_parse_size(setting.value, &bytes, setting.fault))
        return false;
    setting.options->live.heap_sample_bytes = (uint32_t)bytes;
    setting.options->has_heap_sample = true;
    return bytes <= 1024 * MIB || fault_set(setting.fault, "it must be at most 1GiB; 0 is exact");
}

static bool set_exit_latency(struct setting setting)
{
    char *end;
    unsigned long percent = strtoul(setting.value, &end, 10);
    setting.options->live.exit_latency_percent = (unsigned)percent;
    return (percent >= 1 && percent <= 100 && end[*end == '%'] == '\0') ||
           fault_set(setting.fault, "'%s' is not a whole percentage from 1 to 100", setting.value);
}

static bool set_trigger(struct setting setting)
{
    struct options *options = setting.options;
    if (options->trigger_count == TRIGGER_LIMIT)
        return fault_set(setting.fault, "there may be at most %d", TRIGGER_LIMIT);
    return condition_parse_trigger(setting.value, &options->triggers[options->trigger_count++],
                                   setting.fault);
}

static bool set_threshold(struct setting setting)
{
    struct options *options = setting.options;
    if (options->threshold_count == TRIGGER_LIMIT)
        return fault_set(setting.fault, "there may be at most %d", TRIGGER_LIMIT);
    return condition_parse_threshold(
        setting.value, &options->thresholds[options->threshold_count++], setting.fault);
}

static bool set_before(struct setting setting)
{
    return set_positive(setting, &setting.options->before_ns);
}

static bool set_after(struct setting setting)
{
    return set_positive(setting, &setting.options->after_ns);
}

static bool set_max_files(struct setting setting)
{
    char *end;
    unsigned long count = strtoul(setting.value, &end, 10);
    setting.options->max_files = (unsigned)count;
    return (count >= 1 && count <= 1000 && !*end) ||
           fault_set(setting.fault, "'%s' is not a number from 1 to 1000", setting.value);
}

const struct option option_table[] = {
    {"duration", "TIME", "Stop after this long, such as 10s or 1m30s.", set_duration, 0, EVERY, 'd',
     true, NULL},
    {"output", "FILE", "Where the result goes; - is standard output.", set_output, 0, EVERY, 'o',
     false, NULL},
    {"force", NULL, "Let -o replace any file, even a recording or a trace.", NULL,
     offsetof(struct options, force), EVERY, 0, false, NULL},
    {"format", "KIND", "One of the command's formats; the first is the default.", set_format, 0,
     REPORT | TRACE | EXPORT | DIFF, 0, false, NULL},
    {"from", "TIME", "Start this long after the start of the capture.", set_from, 0,
     TRACING | EXPORT | DIFF, 0, false, NULL},
    {"to", "TIME", "End this long after the start of the capture.", set_to, 0,
     TRACING | EXPORT | DIFF, 0, false, NULL},
    {"offset", "BYTES", "Of captures joined in a file, open the one that starts here.", set_offset,
     0, TRACING | EXPORT, 0, false, NULL},
    {"buckets", "LIST", "Histogram limits, such as 100us,1ms,10ms.", set_buckets, 0,
     MONITOR | REPORT, 0, false, NULL},
    {"collect", "LIST", "Of idle,perf,wakers,running,memory,power (default), stacks,heap,trace.",
     set_collect, 0, CAPTURING, 0, false, NULL},
    {"pid", "PID", "The process for stacks, heap or trace; or give a COMMAND.", set_pid, 0, TRACING,
     0, false, NULL},
    {"tid", "TID", "The thread for stacks or trace.", set_tid, 0, TRACING, 0, false, NULL},
    {"heap-sample", "SIZE", "Linux: bytes between sampled allocations (32KiB); 0 is exact.",
     set_heap_sample, 0, CAPTURING, 0, true, NULL},
    {"trace-size", "SIZE", "The Intel PT ring of a thread (256KiB).", NULL, 0, TRACING, 0, true,
     options_parse_ring_size},
    {"trace-mode", "MODE", "Trace user code (the default), kernel or both.", NULL, 0, TRACING, 0,
     true, options_parse_pt_mode},
    {"trace-filter", "CODE",
     "Only MODULE, MODULE!FUNCTION or hex START-END;\nwithout --tid, in all of the process's "
     "threads.",
     NULL, 0, TRACING, 0, true, options_parse_pt_filter},
    {"trace-on", "EVENTS", "Windows: snapshot at events, as CSwitch,0x060a.", NULL, 0, TRACING, 0,
     true, options_parse_pt_triggers},
    {"step", "N", "Linux: single-step N instructions, without Intel PT.", NULL, 0, TRACING, 0, true,
     options_parse_step_count},
    {"symbols", "PLACE",
     "A program, debug file or PDB; a folder or symbol\nstore; or a server's URL. Repeatable.",
     set_symbols, 0, TRACING | EXPORT | DIFF, 0, false, NULL},
    {"image", "FILE[@ADDRESS]", "Code for a trace: ELF, PE, a dump or raw. Repeatable.", NULL, 0,
     TRACING | EXPORT | DIFF, 0, false, options_parse_image},
    {"cpu-model", "F/M/S", "The CPU that wrote a raw trace, such as 6/94/3.", NULL, 0,
     TRACING | EXPORT | DIFF, 0, false, options_parse_cpu_model},
    {"snapshot", "N", "Which snapshot to list (the last) or export (all).", set_snapshot, 0,
     TRACE | EXPORT, 0, false, NULL},
    {"stacks", "KIND", "Which to export as folded: wait, wake, run, heap or trace.", set_stacks, 0,
     EXPORT, 0, false, NULL},
    {"interval", "TIME", "How often to refresh (1s).", set_interval, 0, CAPTURING, 0, false, NULL},
    {"history", "SIZE", "Memory for rewinding (64MiB).", set_history, 0, CAPTURING, 0, false, NULL},
    {"trigger", "CONDITION",
     "Mark, or record only around: 'wakes>2000/s', 'busy>50ms',\n'growth>1MiB/s', 'dpc>1ms', "
     "'silent>2s', 'watts>15', 'signal'.",
     set_trigger, 0, MONITOR | RECORD, 0, false, NULL},
    {"before", "TIME", "Save this much before a trigger (all of --history).", set_before, 0, RECORD,
     0, false, NULL},
    {"after", "TIME", "Save this much after a trigger (5s).", set_after, 0, RECORD, 0, false, NULL},
    {"max-files", "COUNT", "Save this many files at most (10).", set_max_files, 0, RECORD, 0, false,
     NULL},
    {"freeze", NULL, "Freeze the monitor at a trigger.", NULL, offsetof(struct options, freezes),
     MONITOR, 0, false, NULL},
    {"fail-if", "CONDITION",
     "Exit with 3 on a rise: 'wakes>+10%', 'busy>+5%',\n'growth>+100KiB/s', 'dpc>+1ms', "
     "'watts>+10%'.",
     set_threshold, 0, DIFF, 0, false, NULL},
    {"exit-latency", "PERCENT", "Windows: time this share of platform idle exits.",
     set_exit_latency, 0, EVERY, 0, true, NULL},
    {"ascii", NULL, "Draw with plain characters. NO_COLOR is honoured too.", NULL,
     offsetof(struct options, ascii), EVERY, 0, false, NULL},
    {"help", NULL, "Show this help.", NULL, offsetof(struct options, wants_help), EVERY, 'h', false,
     NULL},
    {"version", NULL, "Show the version.", NULL, offsetof(struct options, wants_version), EVERY,
     'V', false, NULL},
};

const size_t option_count = COUNT_OF(option_table);

void options_put_help(struct bytes *out)
{
    bytes_printf(
        out,
        "waketop shows how processors sleep: live, from a Windows trace, or from a recording.\n"
        "\n"
        "  waketop [-- COMMAND...]                  watch this machine\n"
        "  waketop FILE                             open a recording, .etl or .dmp; - is a pipe\n"
        "  waketop perf.data                        open Intel PT, or on Linux its tracepoints\n"
        "  waketop report [FILE] [-- COMMAND...]    print the figures: text, json, csv, "
        "openmetrics\n"
        "  waketop record -o OUT [-- COMMAND...]    record without a screen\n"
        "  waketop record FILE -o OUT               turn a trace, or part of it, into one\n"
        "  waketop export FILE                      every event: jsonl, trace-event, folded\n"
        "  waketop diff BEFORE AFTER                what changed: text, json\n"
        "  waketop trace FILE | --pid PID           what a thread ran: instructions, addresses, "
        "packets, calls\n"
        "  waketop doctor                           what works here, and how to mend the rest\n"
        "\nOptions:\n");
    for (size_t i = 0; i < COUNT_OF(option_table); i++) {
        const struct option *option = &option_table[i];
        char usage[48] = "";
        int first_line = (int)strcspn(option->help, "\n");
        text_append(usage, sizeof usage, "--%s %s", option->name,
                    option->value_name ? option->value_name : "");
        bytes_printf(out, "  %c%c%c %-23s %.*s\n", option->letter ? '-' : ' ',
                     option->letter ? option->letter : ' ', option->letter ? ',' : ' ', usage,
                     first_line, option->help);
        if (option->help[first_line])
            bytes_printf(out, "%30s%s\n", "", option->help + first_line + 1);
    }
    bytes_printf(out, "\nExamples:\n"
                      "  sudo waketop\n"
                      "  sudo waketop report -d 10s --format json -- ./benchmark\n"
                      "  waketop record big.etl --from 1m --to 1m30s -o part.wtr\n"
                      "  sudo waketop record --trigger 'wakes>2000/s' -o night.wtr\n"
                      "  ssh host sudo waketop record -o - | waketop -\n"
                      "\nIn the monitor, ? explains every key and column.\n");
}
