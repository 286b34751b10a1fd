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

int64_t group_set_hrtime_ns(const struct group_set *set, int64_t time_ns)
{
    return time_ns + (int64_t)set->context->origin_hrtime_ns;
}

static void add_reading(struct group_set *set, struct group_member *member,
                        const struct group_reading *reading)
{
    double counts[CYCLES_LIMIT];
    for (size_t i = 0; i < set->order.count; i++)
        counts[i] = (double)(int64_t)reading->counts[i] * set->order.counters[i].scale;
    cycles_add(&member->cycles, reading->hrtime_ns, counts);
}

static void take_logged(struct group_set *set, struct group_member *member)
{
    struct group_reading reading;
    if (member->group && counter_group_take(member->group, &reading)) {
        add_reading(set, member, &reading);
        member->logged_ns = reading.hrtime_ns;
        set->logged_count++;
    }
}

static void detach(struct group_member *member)
{
    counter_group_close(member->group);
    member->group = NULL;
    cycles_forget(&member->cycles);
}

/* Counters may run on or be reset in a suspension, and a sample does not say on which side of one
 * it lies. */
static void follow_suspension(struct group_set *set)
{
    int64_t missed_ns = clock_missed_since_boot_ns();
    if (missed_ns - set->missed_ns < SHORTEST_SLEEP_NS)
        return;
    set->missed_ns = missed_ns;
    ARRAY_EACH (member, &set->members) {
        if (member->group)
            counter_group_take(member->group, &(struct group_reading){0});
        cycles_forget(&member->cycles);
    }
}

void group_set_read(struct group_set *set, struct group_member *member)
{
    struct group_reading reading;
    if (!member->group)
        return;
    follow_suspension(set);
    take_logged(set, member);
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
            (struct group_member){.cycles = {set->order.count, set->order.lacks_tsc}, .id = -1};
    ARRAY_EACH (member, &set->members) {
        unsigned cpu = (unsigned)(member - set->members.items);
        int64_t id = cpu_time_of(online, cpu) ? read_id(set, cpu) : -1;
        if (id < 0)
            continue;
        member->id = id;
        if (set->order.scope == SCOPE_PACKAGE && !set->order.joins_dies)
            member->die =
                sysfs_number(set->context->machine->root, CPU_FOLDER "/cpu%u/topology/die_id", cpu);
    }
}

static bool has_chosen_peer(const struct group_set *set, const struct group_member *member)
{
    for (const struct group_member *peer = set->members.items; peer < member; peer++)
        if (peer->is_chosen && peer->id == member->id && peer->die == member->die)
            return true;
    return false;
}

/* Some kernels name every CPU of a package, or one of each die where all have the same counters. */
static void choose_cpus(struct group_set *set)
{
    struct cpu_set named = {0};
    bool wants_all = set->order.scope == SCOPE_CPU;
    if (!wants_all)
        pmu_counter_read_cpus(set->context->machine->root, set->order.pmu, &named);
    set->chosen_count = 0;
    set->choices++;
    for (unsigned cpu = 0; cpu < set->members.count; cpu++) {
        struct group_member *member = &set->members.items[cpu];
        member->is_chosen = member->id >= 0 && cpu_time_of(&set->context->after, cpu) &&
                            (wants_all || (named.has[cpu] && !has_chosen_peer(set, member)));
        set->chosen_count += member->is_chosen;
        if (!member->is_chosen)
            detach(member);
    }
}

/* Opening has woken the CPU, so the first reading is free. */
static int attach(struct group_set *set, unsigned cpu)
{
    struct group_member *member = &set->members.items[cpu];
    int error;
    if (set->order.scope == SCOPE_CPU)
        member->nominal_mhz =
            (double)cpufreq_read_nominal_khz(set->context->machine->root, cpu) / 1000;
    member->group = counter_group_open(set->order.is_unlogged ? NULL : &set->plan, cpu,
                                       set->order.counters, set->order.count, &error);
    group_set_read(set, member);
    set->needs_attaching |= error == -ENODEV; /* it is offline, and may be back unseen */
    return error == -ENODEV ? 0 : error;
}

/* Returns the last error. */
static int attach_chosen(struct group_set *set)
{
    int last_error = 0;
    set->needs_attaching = false;
    for (unsigned cpu = 0; cpu < set->members.count; cpu++) {
        const struct group_member *member = &set->members.items[cpu];
        int error = member->is_chosen && !member->group ? attach(set, cpu) : 0;
        last_error = error ? error : last_error;
    }
    return last_error;
}

/* CPUs that are offline may come, and their tracepoints go first. */
static bool fit_descriptors(const struct group_set *set, struct fault *fault)
{
    const struct collector_context *context = set->context;
    size_t offline_count = budget_count_present_cpus(context->machine->root, context->after.count) -
                           context->after.count;
    size_t wanted = (set->chosen_count + offline_count) * (set->order.count + 1) +
                    offline_count * TRACEPOINT_COUNT;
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

static bool attach_first(struct group_set *set, int *error, struct fault *fault)
{
    bool is_logged = !set->order.is_unlogged;
    read_ids(set);
    choose_cpus(set);
    if (is_logged && !counter_group_plan(set->context, set->chosen_count, &set->plan))
        return fault_set(fault, "The counters are read in tracepoints, which %s.",
                         geteuid() == 0 ? "are not in use" : "need rights: run waketop with sudo");
    if (set->chosen_count == 0)
        return fault_set(fault, "The kernel names no CPU for the %s counters.", set->order.pmu);
    if (is_logged && !fit_descriptors(set, fault))
        return false;
    while ((*error = attach_chosen(set)) == -ENOMEM && counter_group_shrink_plan(&set->plan))
        ARRAY_EACH (member, &set->members)
            detach(member);
    return !*error || explain_refusal(set, *error, fault);
}

struct group_set *group_set_open(struct collector_context *context, const struct group_order *order,
                                 int *error, struct fault *fault)
{
    struct group_set *set = array_allocate(1, sizeof *set);
    *set = (struct group_set){
        .context = context, .order = *order, .missed_ns = clock_missed_since_boot_ns()};
    /* Such a CPU is set apart to run without interrupts. Only its own figures wait for it. */
    if (order->scope != SCOPE_PACKAGE && !order->lacks_tsc)
        sysfs_cpu_list(context->machine->root, CPU_FOLDER "/nohz_full", &set->undisturbed);
    if (attach_first(set, error ? error : &(int){0}, fault))
        return set;
    group_set_close(set);
    return NULL;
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
    ARRAY_EACH (member, &set->members)
        take_logged(set, member);
}

/* A CPU counts as online a little before its topology and the PMU's mask have it. */
void group_set_reattach(void *state, unsigned cpu)
{
    struct group_set *set = state;
    if (cpu < set->members.count)
        detach(&set->members.items[cpu]);
    set->looks_left = 2;
}

static void follow_cpus(struct group_set *set)
{
    if (set->looks_left > 0) {
        set->looks_left--;
        set->needs_attaching = true;
        read_ids(set);
    }
    for (unsigned cpu = 0; cpu < set->members.count; cpu++)
        set->needs_attaching |=
            set->members.items[cpu].is_chosen && !cpu_time_of(&set->context->after, cpu);
    if (!set->needs_attaching)
        return;
    choose_cpus(set);
    attach_chosen(set);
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
           set->members.items[cpu].logged_ns <= group_set_hrtime_ns(set, chain->newest_ns);
}

bool group_set_is_asleep(const struct group_set *set, unsigned cpu)
{
    const struct chain *chain = find_chain(set, cpu);
    const struct group_member *member = &set->members.items[cpu];
    return chain && chain->activity == ACTIVITY_IDLE && member->group &&
           !counter_group_was_full(member->group) &&
           member->cycles.read_ns > group_set_hrtime_ns(set, chain->newest_ns) - SAME_ENTRY_NS;
}

void group_set_gather(struct group_set *set, int64_t watermark_ns)
{
    if (set->is_stopped || watermark_ns == set->gathered_ns)
        return;
    set->gathered_ns = watermark_ns;
    follow_suspension(set);
    int64_t now_ns = collector_now_ns(set->context);
    for (unsigned cpu = 0; cpu < set->members.count && !set->order.is_unlogged; cpu++) {
        struct group_member *member = &set->members.items[cpu];
        take_logged(set, member);
        if (member->cycles.read_ns < group_set_hrtime_ns(set, watermark_ns) &&
            ((int)cpu == sched_getcpu() ||
             (!set->undisturbed.has[cpu] && is_awake(set, cpu, now_ns))))
            group_set_read(set, member);
    }
    follow_cpus(set);
}

/* Closing will wake each CPU anyway. */
void group_set_stop(void *state)
{
    struct group_set *set = state;
    ARRAY_EACH (member, &set->members)
        group_set_read(set, member);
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
