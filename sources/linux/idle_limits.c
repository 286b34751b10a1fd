#include "sources/linux/idle_limits.h"

#include "sources/linux/polled_file.h"
#include "sources/linux/sysfs.h"

#include <fcntl.h>
#include <unistd.h>

/* A server has thousands of these files, so its CPUs take turns. */
enum { FILES_PER_REFRESH = 48, KEPT_FILE_LIMIT = 128 };
/* What /dev/cpu_dma_latency holds while nobody asks for a limit. */
enum { NO_REQUEST_US = 2000 * 1000 * 1000 };

struct cpu_limits {
    uint32_t disabled, own_us, machine_us; /* as last told, or MEASURE_WITHDRAWN */
    unsigned state_count;                  /* once known, which spares looking for one more */
    struct polled_file own_file, state_files[STATE_LIMIT];
};

struct idle_limits {
    struct collector_context *context;
    bool has_choice;
    struct polled_files files;
    ARRAY(struct cpu_limits) cpus; /* by id */
    size_t turn;                   /* a position among the CPUs that are online */
    int files_left;
};

static struct cpu_limits *limits_of(struct idle_limits *self, unsigned cpu)
{
    while (self->cpus.count <= cpu)
        *ARRAY_PUSH(&self->cpus) = (struct cpu_limits){MEASURE_WITHDRAWN, MEASURE_WITHDRAWN,
                                                       .machine_us = MEASURE_WITHDRAWN};
    return &self->cpus.items[cpu];
}

/* Opening the device adds a request that asks for nothing. It is closed again, so that whoever
 * looks for the holder of a limit does not find waketop. It needs root. */
static uint32_t read_machine_limit_us(int root)
{
    uint8_t bytes[4];
    int device = openat(root, "dev/cpu_dma_latency", O_RDONLY | O_CLOEXEC);
    if (device < 0)
        return MEASURE_WITHDRAWN;
    bool is_whole = read(device, bytes, sizeof bytes) == sizeof bytes;
    close(device);
    return is_whole && load_u32(bytes) < NO_REQUEST_US ? load_u32(bytes) : MEASURE_WITHDRAWN;
}

/* In this file 0 is no limit, and "n/a" a limit of zero. */
static uint32_t read_own_limit_us(struct idle_limits *self, unsigned cpu)
{
    char text[16];
    self->files_left--;
    polled_file_read(&self->files, &limits_of(self, cpu)->own_file, text, sizeof text,
                     CPU_FOLDER "/cpu%u/power/pm_qos_resume_latency_us", cpu);
    int64_t limit_us = strtoll(text, NULL, 10);
    if (strcmp(text, "n/a") == 0)
        return 0;
    return limit_us > 0 && limit_us < NO_REQUEST_US ? (uint32_t)limit_us : MEASURE_WITHDRAWN;
}

static uint32_t read_disabled(struct idle_limits *self, unsigned cpu)
{
    struct cpu_limits *limits = limits_of(self, cpu);
    unsigned index = 0, count = limits->state_count ? limits->state_count : STATE_LIMIT;
    uint32_t disabled = 0;
    for (; index < count; index++) {
        char text[8];
        self->files_left--;
        if (!polled_file_read(&self->files, &limits->state_files[index], text, sizeof text,
                              CPU_FOLDER "/cpu%u/cpuidle/state%u/disable", cpu, index))
            break;
        disabled |= (uint32_t)(strtol(text, NULL, 10) > 0) << index;
    }
    limits->state_count = index < limits->state_count ? 0 : index; /* or else it has changed */
    return disabled ? disabled : MEASURE_WITHDRAWN;
}

/* Returns whether the value is new. `like` has the CPU and the time. */
static bool tell(struct event like, enum measure measure, uint32_t value, uint32_t *told,
                 struct batch *out)
{
    if (value == *told)
        return false;
    like.about = like.cpu;
    like.measure.measure = (uint8_t)measure;
    like.measure.value = *told = value;
    *ARRAY_PUSH(&out->events) = like;
    return true;
}

static bool read_cpu(struct idle_limits *self, struct event like, struct batch *out)
{
    struct cpu_limits *told = limits_of(self, like.cpu);
    bool has_changed =
        tell(like, MEASURE_DISABLED_STATES, read_disabled(self, like.cpu), &told->disabled, out);
    return tell(like, MEASURE_OWN_LATENCY_LIMIT_US, read_own_limit_us(self, like.cpu),
                &told->own_us, out) ||
           has_changed;
}

/* A setting is seldom changed for one CPU alone, so a change has all the others read at once. */
static void read_limits(struct idle_limits *self, int64_t time_ns, bool reads_all,
                        struct batch *out)
{
    const struct cpu_times *online = &self->context->after;
    uint32_t machine_us = read_machine_limit_us(self->context->machine->root);
    ARRAY_EACH (cpu, online)
        tell(event_make(EVENT_MEASURE, (unsigned)cpu->cpu, time_ns), MEASURE_LATENCY_LIMIT_US,
             machine_us, &limits_of(self, (unsigned)cpu->cpu)->machine_us, out);
    self->files_left = FILES_PER_REFRESH;
    for (size_t done = 0; done < online->count && (reads_all || self->files_left > 0); done++) {
        self->turn = (self->turn + 1) % online->count;
        unsigned cpu = (unsigned)online->items[self->turn].cpu;
        reads_all |= read_cpu(self, event_make(EVENT_MEASURE, cpu, time_ns), out);
    }
}

static void *limits_open(struct collector_context *context, struct fault *fault)
{
    (void)fault;
    struct idle_limits *self = array_allocate(1, sizeof *self);
    struct batch opening = {0};
    self->context = context;
    self->files = polled_file_plan(context->machine->root, KEPT_FILE_LIMIT);
    self->has_choice = !os_has_one_idle_state(context->machine);
    if (self->has_choice)
        read_limits(self, 0, true, &opening);
    else
        event_add(&opening.events, EVENT_ONE_IDLE_STATE, CPU_ALL, 0);
    context->early.take(context->early.context, &opening);
    batch_free(&opening);
    return self;
}

static void limits_poll(void *state, struct batch *out)
{
    struct idle_limits *self = state;
    if (self->has_choice && self->context->refreshed)
        read_limits(self, self->context->after.time_ns, false, out);
}

static void limits_close(void *state)
{
    struct idle_limits *self = state;
    ARRAY_EACH (cpu, &self->cpus) {
        polled_file_close(&self->files, &cpu->own_file);
        for (size_t i = 0; i < STATE_LIMIT; i++)
            polled_file_close(&self->files, &cpu->state_files[i]);
    }
    ARRAY_FREE(&self->cpus);
    free(self);
}

const struct collector idle_limits_collector = {
    .name = "idle limits",
    .description = "disabled idle states and latency limits, from sysfs",
    .collects = COLLECT_IDLE,
    .open = limits_open,
    .poll = limits_poll,
    .close = limits_close,
};
