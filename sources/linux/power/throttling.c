/* The thermal interrupt keeps a count and a time for each core and package, so reading wakes no
 * CPU. The count grows as an episode begins. The time grows as it ends, but not if it was shorter
 * than a tick or began far below the limit. So nothing tells that one is still under way, nor does
 * the longest time, which grows with the total. The share that this gives is a lower bound. */
#include "sources/linux/power/throttling.h"

#include "decode/gauge.h"
#include "sources/linux/polled_file.h"
#include "sources/linux/sysfs.h"

/* Packages are read at every refresh, and so are cores that were throttled lately. The other cores
 * take turns, since one is seldom throttled without its package. */
enum { CORES_PER_REFRESH = 8, KEPT_FILE_LIMIT = 32 };
#define LATELY_NS (60 * NS_PER_S)

enum level { LEVEL_PACKAGE, LEVEL_CORE, LEVEL_COUNT };

struct thermal_file {
    struct polled_file file;
    int64_t value; /* negative when it is unknown */
};

/* A core or a package. Each of its CPUs has a copy of the figures, and the first one's are read. */
struct thermal_unit {
    int64_t cpu;
    struct thermal_file count, time_ms;
    int64_t read_ns, throttled_ns; /* the last reading, and the last that found it throttled */
    int64_t missed_ns; /* of the episode that has just ended, what was given as not throttled */
    bool is_known, is_throttled;
};

struct throttling {
    const struct collector_context *context;
    ARRAY(struct thermal_unit) units[LEVEL_COUNT]; /* by CPU */
    ARRAY(struct thermal_cpu {
        int64_t cpu;
        size_t units[LEVEL_COUNT];
    }) cpus; /* those that are online */
    struct polled_files files;
    size_t turn;
    int64_t read_ns; /* the watermark that the last reading serves */
    bool is_ending;
};

/* Returns by how much it has grown, or a negative number if that is unknown. A CPU that has been
 * offline, as in a suspension, has new files with the old figures. */
static int64_t read_growth(struct throttling *self, enum level level, int64_t cpu, const char *name,
                           struct thermal_file *file)
{
    char text[32], *end;
    polled_file_read(&self->files, &file->file, text, sizeof text,
                     CPU_FOLDER "/cpu%u/thermal_throttle/%s_throttle_%s", (unsigned)cpu,
                     level == LEVEL_CORE ? "core" : "package", name);
    int64_t before = file->value, value = strtoll(text, &end, 10);
    file->value = end == text ? -1 : value;
    return before < 0 || file->value < 0 ? -1 : file->value - before;
}

static bool was_throttled_lately(const struct throttling *self, const struct thermal_unit *unit)
{
    return self->read_ns - unit->throttled_ns < LATELY_NS;
}

static void read_unit(struct throttling *self, enum level level, struct thermal_unit *unit)
{
    int64_t begun = read_growth(self, level, unit->cpu, "count", &unit->count), ended_ms = 0;
    if (level == LEVEL_PACKAGE || begun > 0 || was_throttled_lately(self, unit))
        ended_ms = read_growth(self, level, unit->cpu, "total_time_ms", &unit->time_ms);
    unit->is_known = begun >= 0;
    unit->is_throttled = begun > 0 || ended_ms > 0;
    if (ended_ms > 0) { /* what does not fit since the last reading came before it */
        int64_t quiet_ns = unit->read_ns - MAX(unit->throttled_ns, 0);
        int64_t length_ns = MIN(ended_ms, self->read_ns / NS_PER_MS) * NS_PER_MS;
        unit->missed_ns = CLAMP(length_ns - (self->read_ns - unit->read_ns), 0, quiet_ns);
    }
    if (unit->is_throttled)
        unit->throttled_ns = self->read_ns;
    unit->read_ns = self->read_ns;
}

/* By its first CPU that is online, which is this one or has come before. */
static size_t find_unit(struct throttling *self, enum level level, int64_t cpu)
{
    int64_t first =
        sysfs_number(self->context->machine->root, CPU_FOLDER "/cpu%u/topology/%s", (unsigned)cpu,
                     level == LEVEL_CORE ? "thread_siblings_list" : "core_siblings_list");
    size_t at = ARRAY_POSITION(&self->units[level], first);
    if (at < self->units[level].count && self->units[level].items[at].cpu == first)
        return at;
    struct thermal_unit *unit = ARRAY_PUSH(&self->units[level]);
    *unit = (struct thermal_unit){cpu, {.value = -1}, {.value = -1}, .throttled_ns = -LATELY_NS};
    read_unit(self, level, unit);
    unit->is_known = unit->count.value >= 0;
    return self->units[level].count - 1;
}

static void drop_units(struct throttling *self)
{
    for (enum level level = 0; level < LEVEL_COUNT; level++) {
        ARRAY_EACH (unit, &self->units[level]) {
            polled_file_close(&self->files, &unit->count.file);
            polled_file_close(&self->files, &unit->time_ms.file);
        }
        ARRAY_FREE(&self->units[level]);
    }
    ARRAY_FREE(&self->cpus);
}

/* The packages come first, so that it is their files that are kept open. */
static void find_units(struct throttling *self)
{
    ARRAY_EACH (online, &self->context->after)
        *ARRAY_PUSH(&self->cpus) = (struct thermal_cpu){.cpu = online->cpu};
    for (enum level level = 0; level < LEVEL_COUNT; level++)
        ARRAY_EACH (cpu, &self->cpus)
            cpu->units[level] = find_unit(self, level, cpu->cpu);
}

static bool has_same_cpus(const struct throttling *self)
{
    const struct cpu_times *online = &self->context->after;
    size_t same = 0;
    while (same < MIN(online->count, self->cpus.count) &&
           online->items[same].cpu == self->cpus.items[same].cpu)
        same++;
    return same == online->count && same == self->cpus.count;
}

static struct thermal_unit *unit_of(const struct throttling *self, const struct thermal_cpu *cpu,
                                    enum level level)
{
    return &self->units[level].items[cpu->units[level]];
}

/* What a core has counted between two turns is put down to its package, if that was throttled in
 * that time. It has been given then, and would now be given again. */
static void read_core(struct throttling *self, const struct thermal_cpu *cpu)
{
    struct thermal_unit *core = unit_of(self, cpu, LEVEL_CORE);
    const struct thermal_unit *package = unit_of(self, cpu, LEVEL_PACKAGE), before = *core;
    read_unit(self, LEVEL_CORE, core);
    if (package->throttled_ns > before.read_ns) {
        core->is_throttled = false;
        core->throttled_ns = before.throttled_ns;
        core->missed_ns = 0;
    }
}

static void read_units(struct throttling *self)
{
    size_t core_count = self->units[LEVEL_CORE].count;
    ARRAY_EACH (package, &self->units[LEVEL_PACKAGE])
        read_unit(self, LEVEL_PACKAGE, package);
    ARRAY_EACH (cpu, &self->cpus) {
        const struct thermal_unit *core = unit_of(self, cpu, LEVEL_CORE);
        size_t place = (cpu->units[LEVEL_CORE] + core_count - self->turn % core_count) % core_count;
        bool is_watched = core->is_throttled || was_throttled_lately(self, core);
        if (core->cpu == cpu->cpu && (place < CORES_PER_REFRESH || is_watched || self->is_ending))
            read_core(self, cpu);
    }
    self->turn += CORES_PER_REFRESH;
}

static void put_means(struct throttling *self, struct span span, struct event_list *events)
{
    ARRAY_EACH (cpu, &self->cpus) {
        const struct thermal_unit *core = unit_of(self, cpu, LEVEL_CORE);
        const struct thermal_unit *package = unit_of(self, cpu, LEVEL_PACKAGE);
        bool is_throttled = core->is_throttled || package->is_throttled;
        if ((is_throttled || core->is_known) &&
            cpu_time_of(&self->context->after, (unsigned)cpu->cpu))
            gauge_add_mean(events, GAUGE_THROTTLED, (unsigned)cpu->cpu, span, 100 * is_throttled,
                           span_length_ns(span) + MAX(core->missed_ns, package->missed_ns));
    }
    for (enum level level = 0; level < LEVEL_COUNT; level++)
        ARRAY_EACH (unit, &self->units[level])
            unit->missed_ns = 0;
}

/* The copies of two CPUs may differ, so after a change of CPUs all counts start afresh. */
static void throttling_conclude(void *state, struct span span, int64_t watermark_ns,
                                struct batch *out)
{
    struct throttling *self = state;
    if (watermark_ns != self->read_ns) {
        self->read_ns = watermark_ns;
        read_units(self);
    }
    put_means(self, span, &out->events);
    if (!has_same_cpus(self)) {
        drop_units(self);
        find_units(self);
    }
}

static void *throttling_open(struct collector_context *context, struct fault *fault)
{
    (void)fault;
    if (context->after.count == 0 ||
        sysfs_number(context->machine->root,
                     CPU_FOLDER "/cpu%u/thermal_throttle/core_throttle_count",
                     (unsigned)context->after.items[0].cpu) < 0)
        return NULL;
    struct throttling *self = array_allocate(1, sizeof *self);
    self->context = context;
    self->files = polled_file_plan(context->machine->root, KEPT_FILE_LIMIT);
    find_units(self);
    return self;
}

static void throttling_stop(void *state)
{
    ((struct throttling *)state)->is_ending = true;
}

static void throttling_close(void *state)
{
    drop_units(state);
    free(state);
}

const struct collector throttling_collector = {
    .name = "throttling",
    .description = "thermal throttling, from the kernel's counts",
    .collects = COLLECT_POWER,
    .open = throttling_open,
    .close = throttling_close,
    .conclude = throttling_conclude,
    .stop = throttling_stop,
};
