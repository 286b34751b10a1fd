/* The layouts are those that Linux's tools/perf/util/header.c and trace-event-info.c write. */
#include "decode/perf/features.h"

#include "decode/support/text.h"

#include <stdio.h>

static struct reader feature_of(const struct perf_features *features, enum perf_feature feature)
{
    return bytes_reader(&features->of[feature]);
}

static struct reader read_counted(struct reader *body)
{
    return read_part(body, read_u32(body));
}

static void read_counted_string(struct reader *body, char *out, size_t size)
{
    struct reader text = read_counted(body);
    text_read_string(&text, out, size);
}

void perf_feature_text(const struct perf_features *features, enum perf_feature feature, char *out,
                       size_t size)
{
    struct reader body = feature_of(features, feature);
    read_counted_string(&body, out, size);
}

/* Goes through a list such as "0-3,8". Set `text`, and zero the rest. */
struct cpu_list_parser {
    struct reader text;
    unsigned next, end;
    uint32_t name; /* its first CPU, plus one */
};

static bool read_cpu_number(struct reader *text, unsigned *number)
{
    size_t left = text->left;
    for (*number = 0; text->left > 0 && *text->next >= '0' && *text->next <= '9';) {
        *number = *number * 10 + (read_u8(text) - (unsigned)'0');
        *number = MIN(*number, CPU_LIMIT);
    }
    return text->left < left;
}

/* NULL at the end. The list must ascend, as the kernel's do. */
static struct perf_cpu *next_cpu(struct cpu_list_parser *list, struct perf_cpus *cpus)
{
    if (list->next >= list->end) {
        if (!read_cpu_number(&list->text, &list->next) || list->next < list->end)
            return NULL;
        unsigned last = list->next;
        if (read_u8(&list->text) == '-' && read_cpu_number(&list->text, &last))
            read_skip(&list->text, 1);
        list->end = last + 1;
    }
    list->name = list->name ? list->name : list->next + 1;
    return list->next < cpus->count ? &cpus->items[list->next++] : NULL;
}

/* Lists of each package's CPUs, lists of each core's, and since Linux 4.4 each CPU's ids. */
static void read_topology(struct reader body, struct perf_cpus *cpus)
{
    struct perf_cpu *cpu;
    uint32_t packages = read_u32(&body);
    for (uint32_t package = 0; package < packages && !body.overrun; package++)
        for (struct cpu_list_parser list = {.text = read_counted(&body)};
             (cpu = next_cpu(&list, cpus));)
            cpu->place.package = package + 1;
    for (uint32_t left = read_u32(&body); left > 0 && !body.overrun; left--)
        for (struct cpu_list_parser list = {.text = read_counted(&body)};
             (cpu = next_cpu(&list, cpus));)
            cpu->place.core = list.name;
    bool is_whole = !body.overrun && packages > 0;
    for (size_t id = 0; id < cpus->count && is_whole; id++) {
        cpus->items[id].is_offline = cpus->items[id].place.core == 0;
        if (body.left >= 8)
            cpus->items[id].place.package = (uint32_t)(read_u64(&body) >> 32) + 1;
    }
}

static void read_nodes(struct reader body, struct perf_cpus *cpus)
{
    struct perf_cpu *cpu;
    for (uint32_t left = read_u32(&body); left > 0 && !body.overrun; left--) {
        uint32_t node = read_u32(&body);
        read_skip(&body, 16);
        for (struct cpu_list_parser list = {.text = read_counted(&body)};
             (cpu = next_cpu(&list, cpus));)
            cpu->place.node = node + 1;
    }
}

/* They are sorted by level, so that the outermost comes last. */
static void read_caches(struct reader body, struct perf_cpus *cpus)
{
    struct perf_cpu *cpu;
    if (read_u32(&body) != 1) /* the version */
        return;
    for (uint32_t left = read_u32(&body); left > 0 && !body.overrun; left--) {
        read_skip(&body, 16);
        read_counted(&body);
        read_counted(&body);
        for (struct cpu_list_parser list = {.text = read_counted(&body)};
             (cpu = next_cpu(&list, cpus));)
            cpu->place.cache = list.name;
    }
}

static void read_classes(struct reader body, struct perf_cpus *cpus)
{
    static const char *const slowest_first[] = {"cpu_lowpower", "cpu_atom", "cpu_core"};
    struct perf_cpu *cpu;
    char pmu[32];
    for (uint32_t left = read_u32(&body); left > 0 && !body.overrun; left--) {
        read_counted_string(&body, pmu, sizeof pmu);
        for (struct cpu_list_parser list = {.text = read_counted(&body)};
             (cpu = next_cpu(&list, cpus));)
            for (uint32_t rank = 0; rank < COUNT_OF(slowest_first); rank++)
                if (strcmp(pmu, slowest_first[rank]) == 0)
                    cpu->rank = rank + 1;
    }
}

struct perf_cpus perf_cpus_of(const struct perf_features *features)
{
    struct perf_cpus cpus = {0};
    struct reader counts = feature_of(features, FEATURE_CPU_COUNTS);
    for (uint32_t present = read_u32(&counts); cpus.count < MIN(present, CPU_LIMIT);)
        *ARRAY_PUSH(&cpus) = (struct perf_cpu){0};
    read_topology(feature_of(features, FEATURE_CPU_TOPOLOGY), &cpus);
    read_nodes(feature_of(features, FEATURE_NUMA_TOPOLOGY), &cpus);
    read_caches(feature_of(features, FEATURE_CACHES), &cpus);
    read_classes(feature_of(features, FEATURE_HYBRID_TOPOLOGY), &cpus);
    return cpus;
}

uint64_t perf_unix_ns(const struct perf_features *features, uint64_t time_ns)
{
    struct reader body = feature_of(features, FEATURE_CLOCK_DATA);
    uint32_t version = (uint32_t)read_u64(&body);
    uint64_t unix_ns = read_u64(&body), clock_ns = read_u64(&body);
    return version == 1 && !body.overrun ? unix_ns + (time_ns - clock_ns) : 0;
}

/* Finds the event among a count of formats. */
static struct reader read_formats(struct reader *body, const char *event)
{
    struct reader found = {0};
    char start[96];
    snprintf(start, sizeof start, "name: %s\n", event);
    for (uint32_t left = read_u32(body); left > 0 && !body->overrun; left--) {
        struct reader text = read_part(body, read_u64(body));
        if (text.next && text.left >= strlen(start) && memcmp(text.next, start, strlen(start)) == 0)
            found = text;
    }
    return found;
}

struct reader perf_format_text(const struct perf_features *features, const char *system,
                               const char *event)
{
    struct reader body = feature_of(features, FEATURE_TRACING_DATA);
    char name[64];
    text_read_string(&body, name, sizeof name); /* the magic and the version */
    read_skip(&body, 6);                        /* the byte order, and a word's and a page's size */
    for (int i = 0; i < 2; i++) {               /* header_page and header_event */
        text_read_string(&body, name, sizeof name);
        read_skip(&body, read_u64(&body));
    }
    read_formats(&body, event); /* ftrace's own */
    for (uint32_t left = read_u32(&body); left > 0 && !body.overrun; left--) {
        text_read_string(&body, name, sizeof name);
        struct reader text = read_formats(&body, event);
        if (text.left > 0 && strcmp(name, system) == 0)
            return text;
    }
    return (struct reader){.overrun = body.overrun};
}

void perf_features_free(struct perf_features *features)
{
    for (size_t i = 0; i < FEATURE_COUNT; i++)
        ARRAY_FREE(&features->of[i]);
}
