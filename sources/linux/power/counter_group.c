#include "sources/linux/power/counter_group.h"

#include "sources/linux/budget.h"
#include "sources/linux/clock.h"
#include "sources/linux/tracefs.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* About 800 readings. The kernel interrupts a CPU once for each ringful, so small is not better. */
#define GROUP_RING_BYTES (64 * KIB)
#define ALL_GROUP_RINGS_BYTES (16 * MIB)
/* Reading at an exit would delay what the CPU woke for. */
#define ENTRIES_ONLY "state != 4294967295"
/* After a slower read, as when this thread was preempted, its time is too vague. */
#define QUICK_READ_NS (500 * NS_PER_US)

/* The words of a group's values. A sample has its header and its time before them. */
enum { VALUE_MEMBERS, VALUE_ENABLED_NS, VALUE_COUNTS };
enum { SAMPLE_TIME = 1, SAMPLE_VALUES };
enum { WORD_BYTES = 8, LOST_WORDS = 3, READ_TRIES = 3 };
/* At most, of the collectors that open after this one. The smallest takes two pages. */
enum { LATER_GROUPS_PER_CPU = 3 };

struct counter_group {
    int files[1 + GROUP_COUNTER_LIMIT]; /* the first leads, and the last `count` are the counters */
    size_t file_count, count;
    struct perf_event_mmap_page *control; /* NULL without a plan */
    size_t mapped_bytes;
    int64_t clock_offset_ns;
    uint64_t enabled_ns; /* at the last `read` */
    bool was_full;
};

bool counter_group_shrink_plan(struct group_plan *plan)
{
    if (plan->ring_bytes <= (size_t)sysconf(_SC_PAGESIZE))
        return false;
    plan->ring_bytes /= 2;
    return true;
}

bool counter_group_plan(const struct collector_context *context, size_t group_count,
                        struct group_plan *plan)
{
    struct tracepoint_format format = {0};
    int tracefs = context->basis == BASIS_TRANSITIONS ? tracefs_open(context->machine->root) : -1;
    if (tracefs < 0)
        return false;
    int error = tracefs_read_format(tracefs, TRACEPOINT_CPU_IDLE, &format);
    close(tracefs);
    *plan = (struct group_plan){format.id,
                                ENTRIES_ONLY,
                                GROUP_RING_BYTES,
                                budget_spare_locked_bytes(context->settings),
                                clock_namespace_offset_ns(),
                                context->after.count * LATER_GROUPS_PER_CPU * 2 *
                                    (size_t)sysconf(_SC_PAGESIZE)};
    while (plan->ring_bytes * group_count > ALL_GROUP_RINGS_BYTES)
        if (!counter_group_shrink_plan(plan))
            break;
    return !error;
}

/* A group's members must share one clock. Returns zero, or a negative errno. */
static int add_event(struct counter_group *group, unsigned cpu, struct perf_event_attr attributes)
{
    int leader = group->file_count > 0 ? group->files[0] : -1;
    attributes.size = sizeof attributes;
    attributes.use_clockid = 1;
    attributes.clockid = CLOCK_MONOTONIC;
    if (leader < 0) {
        attributes.read_format = PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED;
        attributes.disabled = 1;
    }
    int file =
        (int)syscall(SYS_perf_event_open, &attributes, -1, cpu, leader, PERF_FLAG_FD_CLOEXEC);
    if (file < 0)
        return -errno;
    group->files[group->file_count++] = file;
    return 0;
}

/* Written backward, a ring has its newest record at its head. */
static struct perf_event_attr describe_tracepoint(const struct group_plan *plan)
{
    return (struct perf_event_attr){
        .type = PERF_TYPE_TRACEPOINT,
        .config = plan->tracepoint_id,
        .sample_period = 1,
        .sample_type = PERF_SAMPLE_TIME | PERF_SAMPLE_READ,
        .write_backward = 1,
        .watermark = 1,
        .wakeup_watermark = (uint32_t)plan->ring_bytes,
    };
}

/* The counters' PMUs refuse a period and every exclude_ bit. */
static struct perf_event_attr describe_counter(const struct pmu_counter *counter)
{
    return (struct perf_event_attr){.type = counter->type, .config = counter->config};
}

static int prepare_logging(struct counter_group *group, const struct group_plan *plan)
{
    size_t page_bytes = (size_t)sysconf(_SC_PAGESIZE);
    size_t spare_bytes =
        plan->spare_locked_bytes + (plan->ring_bytes > page_bytes ? plan->peers_locked_bytes : 0);
    group->mapped_bytes = page_bytes + plan->ring_bytes;
    group->control = budget_map(group->files[0], group->mapped_bytes, spare_bytes);
    if (!group->control)
        return -ENOMEM;
    group->clock_offset_ns = plan->clock_offset_ns;
    return ioctl(group->files[0], PERF_EVENT_IOC_SET_FILTER, plan->filter) == 0 ? 0 : -errno;
}

struct counter_group *counter_group_open(const struct group_plan *plan, unsigned cpu,
                                         const struct pmu_counter *counters, size_t count,
                                         int *error)
{
    struct counter_group *group = array_allocate(1, sizeof *group);
    *group = (struct counter_group){.count = count};
    *error = plan ? add_event(group, cpu, describe_tracepoint(plan)) : 0;
    for (size_t i = 0; i < count && !*error; i++)
        *error = add_event(group, cpu, describe_counter(&counters[i]));
    if (!*error && plan)
        *error = prepare_logging(group, plan);
    if (!*error && ioctl(group->files[0], PERF_EVENT_IOC_ENABLE, 0) != 0)
        *error = -errno;
    if (!*error)
        return group;
    counter_group_close(group);
    return NULL;
}

static const uint8_t *word_at(const struct perf_event_mmap_page *control, uint64_t record,
                              size_t word)
{
    return (const uint8_t *)control + control->data_offset +
           ((record + word * WORD_BYTES) & (control->data_size - 1));
}

bool counter_group_take(struct counter_group *group, struct group_reading *reading)
{
    struct perf_event_mmap_page *control = group->control;
    if (!control)
        return false;
    uint64_t head = __atomic_load_n(&control->data_head, __ATOMIC_ACQUIRE);
    uint64_t filled_bytes = control->data_tail - head, record = head;
    if (filled_bytes == 0)
        return false;
    size_t sample_bytes = (SAMPLE_VALUES + VALUE_COUNTS + group->file_count) * WORD_BYTES;
    group->was_full = filled_bytes + sample_bytes >= control->data_size;
    if (load_u32(word_at(control, record, 0)) == PERF_RECORD_LOST) /* it comes with a sample */
        record += LOST_WORDS * WORD_BYTES;
    bool is_whole =
        record - head + sample_bytes <= filled_bytes &&
        load_u32(word_at(control, record, 0)) == PERF_RECORD_SAMPLE &&
        load_u64(word_at(control, record, SAMPLE_VALUES + VALUE_MEMBERS)) == group->file_count;
    if (is_whole) {
        reading->hrtime_ns =
            (int64_t)load_u64(word_at(control, record, SAMPLE_TIME)) + group->clock_offset_ns;
        for (size_t i = 0; i < group->count; i++)
            reading->counts[i] =
                load_u64(word_at(control, record, SAMPLE_VALUES + VALUE_COUNTS + 1 + i));
    }
    __atomic_store_n(&control->data_tail, head, __ATOMIC_RELEASE);
    return is_whole;
}

bool counter_group_was_full(const struct counter_group *group)
{
    return group->was_full;
}

/* A stopped group has lost its members, or its time stands still. */
bool counter_group_read(struct counter_group *group, struct group_reading *reading)
{
    uint64_t values[VALUE_COUNTS + COUNT_OF(group->files)];
    size_t size = (VALUE_COUNTS + group->file_count) * WORD_BYTES;
    uint64_t head =
        group->control ? __atomic_load_n(&group->control->data_head, __ATOMIC_ACQUIRE) : 0;
    for (int tries = 0; tries < READ_TRIES; tries++) {
        int64_t before_ns = (int64_t)uv_hrtime();
        if (read(group->files[0], values, size) != (ssize_t)size ||
            values[VALUE_ENABLED_NS] == group->enabled_ns)
            return false;
        reading->hrtime_ns = (int64_t)uv_hrtime();
        if (reading->hrtime_ns - before_ns < QUICK_READ_NS)
            break;
    }
    memcpy(reading->counts, values + VALUE_COUNTS + group->file_count - group->count,
           group->count * WORD_BYTES);
    group->enabled_ns = values[VALUE_ENABLED_NS];
    group->was_full = false;
    if (group->control)
        __atomic_store_n(&group->control->data_tail, head, __ATOMIC_RELEASE);
    return true;
}

void counter_group_close(struct counter_group *group)
{
    if (!group)
        return;
    if (group->control)
        munmap(group->control, group->mapped_bytes);
    while (group->file_count > 0)
        close(group->files[--group->file_count]);
    free(group);
}
