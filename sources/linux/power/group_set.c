#include "sources/linux/power/group_set.h"

#include "decode/pipeline/chain.h"
#include "sources/linux/budget.h"
#include "sources/linux/clock.h"
#include "sources/linux/cpufreq.h"

#include <errno.h>
#include <inttypes.h>
#include <sched.h>
#include <unistd.h>

/* A CPU that has been busy for so long will hardly fall asleep just as it is read. */
#define LONG_BUSY_NS (10 * NS_PER_MS)
/* Between the times of two samples that one idle entry has caused. */
#define SAME_ENTRY_NS NS_PER_MS

_Static_assert((int)CYCLES_LIMIT <= (int)GROUP_COUNTER_LIMIT, "an order must fit in a group");

bool group_set_order(struct group_order *order, int root, const char *pmu, const char *name)
{
    bool is_found = order->count < CYCLES_LIMIT &&
                    pmu_counter_find(root, pmu, name, &order->counters[order->count]);
    order->count += is_found;
    return is_found;
}

static void add_reading(struct group_set *set, struct group_member *member,
                        const struct group_reading *reading)
{
    double counts[CYCLES_LIMIT];
    for (size_t i = 0; i < set->order.count; i++)
        counts[i] = (double)(int64_t)reading->counts[i] * set->order.counters[i].scale;
    cycles_add(&member->cycles, reading->hrtime_ns - (int64_t)set->origin_hrtime_ns, counts);
}

static void take_logged(struct group_set *set, struct group_member *member)
{
    struct group_reading reading;
    if (member->group && counter_group_take(member->group, &reading)) {
        add_reading(set, member, &reading);
        member->logged_ns = reading.hrtime_ns - (int64_t)set->origin_hrtime_ns;
        set->logged_count++;
    }
}

static void detach(struct group_member *member)
{
    counter_group_close(member->group);
    member->group = NULL;
    cycles_forget(&member->cycles);
}

static void read_now(struct group_set *set, struct group_member *member)
{
    struct group_reading reading;
    if (counter_group_read(member->group, &reading)) {
        add_reading(set, member, &reading);
    } else {
        detach(member);
        set->needs_attaching = true;
    }
}

static int64_t read_id(const struct group_set *set, unsigned cpu)
{
    if (set->order.scope == SCOPE_CPU)
        return cpu;
    return sysfs_number(set->context->machine->root, CPU_FOLDER "/cpu%u/topology/%s", cpu,
                        set->order.scope == SCOPE_CORE ? "thread_siblings_list"
                                                       : "physical_package_id");
}

/* As FACT_CPU does, a core keeps its id when its first CPU leaves, until some CPU arrives. */
static void read_ids(struct group_set *set)
{
    const struct cpu_times *online = &set->context->after;
    size_t count = (size_t)online->items[online->count - 1].cpu + 1;
    for (size_t cpu = set->members.count; cpu < count; cpu++)
        *ARRAY_PUSH(&set->members) =
            (struct group_member){.cycles.count = set->order.count, .id = -1};
    ARRAY_EACH (member, &set->members) {
        unsigned cpu = (unsigned)(member - set->members.items);
        int64_t id = cpu_time_of(online, cpu) ? read_id(set, cpu) : -1;
        member->id = id < 0 ? member->id : id;
    }
}

/* Returns how many. */
static size_t choose_cpus(const struct group_set *set, struct cpu_set *chosen)
{
    bool wants_all = set->order.scope == SCOPE_CPU;
    size_t count = 0;
    if (!wants_all)
        pmu_counter_read_cpus(set->context->machine->root, set->order.pmu, chosen);
    for (unsigned cpu = 0; cpu < set->members.count; cpu++) {
        chosen->has[cpu] = (wants_all || chosen->has[cpu]) && set->members.items[cpu].id >= 0 &&
                           cpu_time_of(&set->context->after, cpu);
        count += chosen->has[cpu];
    }
    return count;
}

/* Opening has woken the CPU, so the first reading is free. */
static int attach(struct group_set *set, unsigned cpu)
{
    struct group_member *member = &set->members.items[cpu];
    int error;
    if (set->order.scope == SCOPE_CPU)
        member->nominal_mhz =
            (double)cpufreq_read_nominal_khz(set->context->machine->root, cpu) / 1000;
    member->group =
        counter_group_open(&set->plan, cpu, set->order.counters, set->order.count, &error);
    if (member->group)
        read_now(set, member);
    return error == -ENODEV ? 0 : error; /* that one has just gone offline */
}

/* Returns the last error. */
static int attach_chosen(struct group_set *set)
{
    struct cpu_set chosen = {0};
    int last_error = 0;
    choose_cpus(set, &chosen);
    set->needs_attaching = false;
    for (unsigned cpu = 0; cpu < set->members.count; cpu++)
        if (!chosen.has[cpu])
            detach(&set->members.items[cpu]);
    for (unsigned cpu = 0; cpu < set->members.count; cpu++) {
        int error = chosen.has[cpu] && !set->members.items[cpu].group ? attach(set, cpu) : 0;
        last_error = error ? error : last_error;
    }
    return last_error;
}

/* CPUs that are offline may come, and their tracepoints go first. */
static bool fit_descriptors(const struct group_set *set, size_t group_count, struct fault *fault)
{
    const struct collector_context *context = set->context;
    size_t offline_count = budget_count_present_cpus(context->machine->root, context->after.count) -
                           context->after.count;
    size_t wanted =
        (group_count + offline_count) * (set->order.count + 1) + offline_count * TRACEPOINT_COUNT;
    return budget_grant_descriptors(wanted) == wanted ||
           fault_set(fault,
                     "The limit of %" PRIu64 " descriptors leaves none for the %s counters. Raise "
                     "`ulimit -Hn` to %" PRIu64 ".",
                     budget_descriptor_limit(), set->order.pmu,
                     budget_limit_for_descriptors(wanted));
}

static bool explain_refusal(const struct group_set *set, int error, struct fault *fault)
{
    if (error == -ENOMEM)
        return fault_set(fault,
                         "The limit on locked memory leaves no room for the %s counters. Raise "
                         "`ulimit -l`, or grant CAP_IPC_LOCK.",
                         set->order.pmu);
    if (error == -EACCES || error == -EPERM)
        return fault_set(fault, "No rights to read the %s counters. Grant CAP_PERFMON.",
                         set->order.pmu);
    return fault_set(fault, "The kernel will not read the %s counters as a CPU enters idle (%s).",
                     set->order.pmu, strerror(-error));
}

static bool attach_first(struct group_set *set, struct fault *fault)
{
    struct cpu_set chosen = {0};
    read_ids(set);
    size_t group_count = choose_cpus(set, &chosen);
    if (!counter_group_plan(set->context, group_count, &set->plan))
        return fault_set(fault, "The counters are read in tracepoints, which %s.",
                         geteuid() == 0 ? "are not in use" : "need rights: run waketop with sudo");
    if (group_count == 0)
        return fault_set(fault, "The kernel names no CPU for the %s counters.", set->order.pmu);
    if (!fit_descriptors(set, group_count, fault))
        return false;
    int error;
    while ((error = attach_chosen(set)) == -ENOMEM && counter_group_shrink_plan(&set->plan))
        ARRAY_EACH (member, &set->members)
            detach(member);
    return !error || explain_refusal(set, error, fault);
}

struct group_set *group_set_open(struct collector_context *context, const struct group_order *order,
                                 struct fault *fault)
{
    struct group_set *set = array_allocate(1, sizeof *set);
    *set = (struct group_set){.context = context,
                              .order = *order,
                              .origin_hrtime_ns = context->origin_hrtime_ns,
                              .missed_ns = clock_missed_since_boot_ns()};
    if (attach_first(set, fault))
        return set;
    group_set_close(set);
    return NULL;
}

/* Counters may run on or be reset in a suspension, and a sample does not say on which side of one
 * it lies. The capture's origin moves only later, so this acts twice for each. */
static void follow_suspension(struct group_set *set)
{
    int64_t missed_ns = clock_missed_since_boot_ns();
    if (missed_ns - set->missed_ns < SHORTEST_SLEEP_NS &&
        set->origin_hrtime_ns == set->context->origin_hrtime_ns)
        return;
    set->missed_ns = missed_ns;
    set->origin_hrtime_ns = set->context->origin_hrtime_ns;
    ARRAY_EACH (member, &set->members) {
        if (member->group)
            counter_group_take(member->group, &(struct group_reading){0});
        cycles_forget(&member->cycles);
    }
}

static bool has_extra_cpu(const struct cpu_times *times, const struct cpu_times *other)
{
    ARRAY_EACH (time, times)
        if (!cpu_time_of(other, (unsigned)time->cpu))
            return true;
    return false;
}

/* A CPU counts as online a little before its topology and the PMU's mask have it. */
static void follow_cpus(struct group_set *set)
{
    const struct collector_context *context = set->context;
    bool has_arrival = has_extra_cpu(&context->after, &context->before);
    if (has_arrival || set->had_arrival)
        read_ids(set);
    set->needs_attaching |= set->had_arrival || has_extra_cpu(&context->before, &context->after);
    set->had_arrival = has_arrival;
}

/* A CPU in a storm has filled its ring long ago. Emptied now, that has a fresh reading by the time
 * that the storm's events have been worked through. */
void group_set_poll(void *state, struct batch *out)
{
    struct group_set *set = state;
    (void)out;
    if (!set->context->refreshed)
        return;
    follow_suspension(set);
    follow_cpus(set);
    ARRAY_EACH (member, &set->members)
        take_logged(set, member);
}

void group_set_reattach(void *state, unsigned cpu)
{
    struct group_set *set = state;
    if (cpu < set->members.count)
        detach(&set->members.items[cpu]);
    set->needs_attaching = true;
}

static const struct chain *find_chain(const struct group_set *set, unsigned cpu)
{
    const struct chains *chains = set->context->chains;
    return cpu < chains->cpus.count ? &chains->cpus.items[cpu] : NULL;
}

/* The chain is as old as the last poll. Any idle entry since then has left a reading. */
static bool is_awake(const struct group_set *set, unsigned cpu, int64_t now_ns)
{
    const struct chain *chain = find_chain(set, cpu);
    return chain && chain->activity == ACTIVITY_BUSY && now_ns - chain->newest_ns >= LONG_BUSY_NS &&
           set->members.items[cpu].logged_ns <= chain->newest_ns;
}

bool group_set_is_asleep(const struct group_set *set, unsigned cpu)
{
    const struct chain *chain = find_chain(set, cpu);
    const struct group_member *member = &set->members.items[cpu];
    return chain && chain->activity == ACTIVITY_IDLE && member->group &&
           !counter_group_was_full(member->group) &&
           member->cycles.read_ns > chain->newest_ns - SAME_ENTRY_NS;
}

void group_set_gather(struct group_set *set, int64_t watermark_ns)
{
    if (set->is_stopped || watermark_ns == set->gathered_ns)
        return;
    set->gathered_ns = watermark_ns;
    follow_suspension(set);
    int64_t now_ns = collector_now_ns(set->context);
    for (unsigned cpu = 0; cpu < set->members.count; cpu++) {
        struct group_member *member = &set->members.items[cpu];
        take_logged(set, member);
        if (member->group && member->cycles.read_ns < watermark_ns &&
            ((int)cpu == sched_getcpu() || is_awake(set, cpu, now_ns)))
            read_now(set, member);
    }
    if (set->needs_attaching)
        attach_chosen(set);
}

/* Closing will wake each CPU anyway. */
void group_set_stop(void *state)
{
    struct group_set *set = state;
    follow_suspension(set);
    ARRAY_EACH (member, &set->members) {
        take_logged(set, member);
        if (member->group)
            read_now(set, member);
    }
    set->is_stopped = true;
}

void group_set_close(void *state)
{
    struct group_set *set = state;
    ARRAY_EACH (member, &set->members) {
        counter_group_close(member->group);
        cycles_free(&member->cycles);
    }
    ARRAY_FREE(&set->members);
    free(set);
}
