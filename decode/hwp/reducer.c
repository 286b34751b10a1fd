#include "decode/hwp/reducer.h"

#include "decode/hwp/measure.h"
#include "decode/hwp/registers.h"

enum { RANK_RUNDOWN = 1, RANK_DOMAIN, RANK_OWN, CONCURRENCY_CELL_LIMIT = 4 * CPU_LIMIT };

static struct hwp_cpu *state(struct hwp_reducer *reducer, unsigned cpu)
{
    while (reducer->cpus.count <= cpu)
        *ARRAY_PUSH(&reducer->cpus) = (struct hwp_cpu){0};
    return &reducer->cpus.items[cpu];
}

static void pass_on(struct hwp_reducer *reducer, const struct event *event)
{
    if (!reducer->has_begun)
        fact_put(reducer->facts, &(struct event){.kind = FACT_HWP}, NULL);
    reducer->has_begun = true;
    reducer->out.take(reducer->out.context, event);
}

/* Under CPPC, State is either Intel's register or a plain level. It is taken for the register only
 * if its top byte is the EPP that the event gives beside it, or that of an earlier one was. */
static enum encoding encoding_of_state(const struct hwp_reducer *reducer,
                                       const struct hwp_request *request)
{
    enum { P_STATES_PLUS_ONE = 2, CPPC_PLUS_ONE = 4 };
    if (reducer->implementation != CPPC_PLUS_ONE)
        return reducer->implementation == P_STATES_PLUS_ONE ? ENCODING_P_STATE : ENCODING_UNKNOWN;
    if (reducer->is_not_intel || request->raw <= UINT8_MAX)
        return ENCODING_CPPC_LEVEL;
    bool epp_agrees = request->epp_percent
                          ? hwp_fields(request->raw).epp == 255 * (request->epp_percent - 1) / 100
                          : reducer->has_seen_hwp;
    return epp_agrees && hwp_is_plausible(request->raw) ? ENCODING_HWP : ENCODING_UNKNOWN;
}

static void pass_request(struct hwp_reducer *reducer, struct event event)
{
    if (event.request.flags & HWP_IS_STATE)
        event.request.encoding = (uint8_t)encoding_of_state(reducer, &event.request);
    reducer->has_seen_hwp |= event.request.encoding == ENCODING_HWP;
    event.request.flags &= (uint8_t)~HWP_REDUCER_FLAGS;
    pass_on(reducer, &event);
}

static void set_domain(struct hwp_reducer *reducer, const struct event *cause,
                       unsigned domain_plus_one)
{
    struct hwp_cpu *cpu = state(reducer, cause->cpu);
    struct event fact = event_make(FACT_DOMAIN, cause->cpu, cause->time_ns);
    fact.domain.id = (uint16_t)(domain_plus_one - 1);
    if (cpu->domain == domain_plus_one || domain_plus_one > DOMAIN_LIMIT)
        return;
    cpu->domain = (uint16_t)domain_plus_one;
    fact_put(reducer->facts, &fact, NULL);
}

/* A CPU whose domain nothing has told is one of its own. */
static void pass_as_domain_request(struct hwp_reducer *reducer, struct event event)
{
    if (state(reducer, event.cpu)->domain == 0)
        set_domain(reducer, &event, event.cpu + 1u);
    if (state(reducer, event.cpu)->domain == 0)
        return;
    event.request.domain = state(reducer, event.cpu)->domain - 1;
    event.kind = EVENT_HWP_DOMAIN_REQUEST;
    event.cpu = 0;
    pass_request(reducer, event);
}

static void add_request(struct hwp_reducer *reducer, struct event event)
{
    struct hwp_cpu *cpu = state(reducer, event.cpu);
    unsigned flags = event.request.flags;
    unsigned rank = flags & HWP_FROM_RUNDOWN  ? RANK_RUNDOWN
                    : flags & HWP_FROM_DOMAIN ? RANK_DOMAIN
                                              : RANK_OWN;
    if (rank < cpu->request_rank)
        return;
    cpu->request_rank = (uint8_t)rank;
    cpu->request = event.request;
    pass_request(reducer, event);
    /* Most builds log no class's request but by a CPU taking it up. */
    if (rank == RANK_OWN && event.request.qos_class && !reducer->has_seen_classes)
        pass_as_domain_request(reducer, event);
}

static void add_domain_request(struct hwp_reducer *reducer, struct event event)
{
    reducer->has_seen_classes |= event.request.qos_class != 0;
    if (event.request.flags & HWP_FROM_DOMAIN)
        pass_as_domain_request(reducer, event);
    else
        pass_request(reducer, event);
}

static void add_setup(struct hwp_reducer *reducer, const struct event *event)
{
    struct hwp_cpu *cpu = state(reducer, event->cpu);
    cpu->nominal_mhz = event->setup.nominal_mhz ? event->setup.nominal_mhz : cpu->nominal_mhz;
    if (event->setup.domain && !(event->setup.domain_is_guess && cpu->domain_is_known)) {
        cpu->domain_is_known = !event->setup.domain_is_guess;
        set_domain(reducer, event, event->setup.domain);
    }
    reducer->is_not_intel |= event->setup.is_not_intel;
    if (event->setup.implementation == 0 || event->setup.implementation == reducer->implementation)
        return;
    reducer->implementation = event->setup.implementation;
    for (unsigned id = 0; id < reducer->cpus.count; id++) {
        struct event again = event_make(EVENT_HWP_REQUEST, id, event->time_ns);
        again.request = reducer->cpus.items[id].request;
        if (again.request.flags & HWP_IS_STATE)
            pass_request(reducer, again);
    }
}

static void add_autonomy(struct hwp_reducer *reducer, const struct event *change)
{
    struct hwp_cpu *cpu = state(reducer, change->cpu);
    struct event event = event_make(EVENT_HWP_REQUEST, change->cpu, change->time_ns);
    cpu->request.flags &= (uint8_t) ~(HWP_AUTONOMOUS | HWP_NOT_AUTONOMOUS);
    cpu->request.flags |= change->autonomy.is_on ? HWP_AUTONOMOUS : HWP_NOT_AUTONOMOUS;
    event.request = cpu->request;
    pass_request(reducer, event);
}

static void add_measure(struct hwp_reducer *reducer, struct event event)
{
    struct hwp_cpu *cpu = state(reducer, event.cpu);
    bool *has_exact = &cpu->has_exact[event.measure.measure];
    if (is_idle_limit(&event)) {
        reducer->out.take(reducer->out.context, &event);
        return;
    }
    if (event.measure.measure == MEASURE_REQUESTED_MHZ)
        cpu->has_requested_mhz = event.measure.value != MEASURE_WITHDRAWN;
    if (event.measure.is_estimate && *has_exact)
        return;
    if (event.measure.is_percent_of_nominal) {
        if (cpu->nominal_mhz == 0)
            return;
        event.measure.value = (uint32_t)MIN(
            ((uint64_t)cpu->nominal_mhz * event.measure.value + 50) / 100, UINT32_MAX);
    }
    *has_exact |= !event.measure.is_estimate;
    event.measure.is_estimate = event.measure.is_percent_of_nominal = false;
    pass_on(reducer, &event);
}

static void add_utility(struct hwp_reducer *reducer, struct event event)
{
    struct hwp_cpu *cpu = state(reducer, event.cpu);
    int64_t span_ns = MAX(event.time_ns - MAX(cpu->utility_ns, reducer->resumed_ns), 0);
    event.utility.span_us = (uint32_t)MIN(span_ns / NS_PER_US, UINT32_MAX);
    cpu->utility_ns = event.time_ns;
    pass_on(reducer, &event);
}

static void add_concurrency(struct hwp_reducer *reducer, struct event event)
{
    uint64_t key = (uint64_t)event.cpu << 16 | event.concurrency.busy_cores;
    uint64_t total_ticks = event.concurrency.ticks;
    uint32_t place = id_map_get(&reducer->concurrency_places, key);
    if (place) {
        uint64_t *before_ticks = &reducer->concurrency_ticks.items[place - 1];
        event.concurrency.ticks = total_ticks - MIN(*before_ticks, total_ticks);
        *before_ticks = total_ticks;
        if (event.concurrency.ticks > 0)
            pass_on(reducer, &event);
    } else if (reducer->concurrency_ticks.count < CONCURRENCY_CELL_LIMIT) {
        *ARRAY_PUSH(&reducer->concurrency_ticks) = total_ticks;
        id_map_put(&reducer->concurrency_places, key, (uint32_t)reducer->concurrency_ticks.count);
        event.kind = FACT_CONCURRENCY;
        fact_put(reducer->facts, &event, NULL);
    }
}

static struct hwp_package *package_of(struct hwp_reducer *reducer, unsigned id)
{
    unsigned package = state(reducer, id)->package;
    while (reducer->packages.count <= package)
        *ARRAY_PUSH(&reducer->packages) = (struct hwp_package){0};
    return &reducer->packages.items[package];
}

/* A request may name a level above the highest, which then stands for that. */
static unsigned reachable(const struct hwp_cpu *cpu, unsigned level)
{
    return cpu->highest_level ? MIN(level, cpu->highest_level) : level;
}

/* Zero when it is not known. */
static uint32_t level_mhz(const struct hwp_cpu *cpu, unsigned level)
{
    level = reachable(cpu, level);
    if (cpu->level_khz) /* intel_pstate gives a level the P-state at or below it */
        return (uint32_t)(round_down((int64_t)level * cpu->level_khz, P_STATE_STEP_KHZ) / 1000);
    return cpu->nominal_level ? cpu->nominal_mhz * level / cpu->nominal_level : 0;
}

static uint16_t level_percent(const struct hwp_cpu *cpu, unsigned level)
{
    bool by_frequency = cpu->level_khz && cpu->nominal_mhz;
    uint32_t part = by_frequency ? level_mhz(cpu, level) : reachable(cpu, level);
    uint32_t nominal = by_frequency ? cpu->nominal_mhz : cpu->nominal_level;
    return nominal ? percent_plus_one((100 * part + nominal / 2) / nominal) : 0;
}

static struct hwp_request request_of(const struct hwp_cpu *cpu, enum encoding encoding,
                                     uint64_t raw, struct hwp_fields fields)
{
    return (struct hwp_request){
        .raw = raw,
        .encoding = (uint8_t)encoding,
        .flags =
            HWP_HAS_RAW | HWP_IS_REGISTER | (fields.desired ? HWP_NOT_AUTONOMOUS : HWP_AUTONOMOUS),
        .min_percent = level_percent(cpu, fields.min),
        .max_percent = level_percent(cpu, fields.max),
        .desired_percent = fields.desired ? level_percent(cpu, fields.desired) : 0,
        .epp_percent = percent_of_epp(fields.epp) + 1,
        .window_us = encoding == ENCODING_HWP ? fields.window_us + 1 : 0,
    };
}

static bool follows_package(const struct hwp_cpu *cpu)
{
    return cpu->request.raw >> HWP_PACKAGE_CONTROL_BIT & 1;
}

/* The register's percentages are those of the first CPU that follows it. */
static void tell_package_request(struct hwp_reducer *reducer, unsigned id, int64_t time_ns)
{
    struct hwp_package *package = package_of(reducer, id);
    struct event event = event_make(EVENT_HWP_DOMAIN_REQUEST, 0, time_ns);
    uint16_t package_plus_one = state(reducer, id)->package;
    const struct hwp_cpu *follower = NULL;
    ARRAY_EACH (cpu, &reducer->cpus)
        if (!follower && cpu->package == package_plus_one && follows_package(cpu))
            follower = cpu;
    if (package->request == 0 || (!follower && !package->is_told))
        return;
    event.request = follower ? request_of(follower, ENCODING_HWP, package->request,
                                          hwp_fields(package->request))
                             : (struct hwp_request){.encoding = ENCODING_NONE};
    event.request.domain = package_plus_one - 1;
    package->is_told = follower != NULL;
    pass_request(reducer, event);
}

/* A request that leaves the processor a range asks for no frequency. A driver may have logged one
 * before, as intel_pstate does for the performance governor, and never takes that back. */
static void settle_frequency(struct hwp_reducer *reducer, unsigned id, int64_t time_ns,
                             struct hwp_fields fields)
{
    const struct hwp_cpu *cpu = state(reducer, id);
    struct event event = event_make(EVENT_MEASURE, id, time_ns);
    unsigned level = fields.desired ? fields.desired : fields.min == fields.max ? fields.max : 0;
    uint32_t mhz = level_mhz(cpu, level);
    event.measure.measure = MEASURE_REQUESTED_MHZ;
    event.measure.value = mhz ? mhz : MEASURE_WITHDRAWN;
    if (mhz || cpu->has_requested_mhz)
        add_measure(reducer, event);
}

static void put_thread_request(struct hwp_reducer *reducer, unsigned id, int64_t time_ns,
                               enum encoding encoding, uint64_t raw)
{
    const struct hwp_cpu *cpu = state(reducer, id);
    struct event event = event_make(EVENT_HWP_REQUEST, id, time_ns);
    uint64_t package_raw = package_of(reducer, id)->request;
    bool followed_package = follows_package(cpu);
    struct hwp_fields fields =
        encoding == ENCODING_HWP ? hwp_fields(hwp_in_force(raw, package_raw)) : hwp_amd_fields(raw);
    event.request = request_of(cpu, encoding, raw, fields);
    if (package_raw == 0 && encoding == ENCODING_HWP &&
        hwp_in_force(raw, 0) != hwp_in_force(raw, UINT64_MAX))
        event.request = (struct hwp_request){.raw = raw, .flags = HWP_HAS_RAW};
    add_request(reducer, event);
    settle_frequency(reducer, id, time_ns, fields);
    if (follows_package(cpu) != followed_package)
        tell_package_request(reducer, id, time_ns);
}

static void add_package_request(struct hwp_reducer *reducer, const struct event *write)
{
    uint16_t package = state(reducer, write->cpu)->package;
    if (package == 0 || package_of(reducer, write->cpu)->request == write->msr.value)
        return;
    package_of(reducer, write->cpu)->request = write->msr.value;
    tell_package_request(reducer, write->cpu, write->time_ns);
    for (unsigned id = 0; id < reducer->cpus.count; id++) {
        const struct hwp_cpu *cpu = &reducer->cpus.items[id];
        if (cpu->package == package && follows_package(cpu))
            put_thread_request(reducer, id, write->time_ns, ENCODING_HWP, cpu->request.raw);
    }
}

static void add_register(struct hwp_reducer *reducer, const struct event *event)
{
    struct hwp_cpu *cpu = state(reducer, event->cpu);
    if (event->msr.package && event->msr.package <= DOMAIN_LIMIT) { /* a write has none of these */
        cpu->package = event->msr.package;
        cpu->nominal_mhz = event->msr.nominal_mhz;
        cpu->level_khz = event->msr.level_khz;
        cpu->nominal_level = event->msr.nominal_level;
        cpu->highest_level = event->msr.highest_level;
    }
    if (event->msr.address == MSR_HWP_REQUEST_PACKAGE)
        add_package_request(reducer, event);
    else if (event->msr.address == MSR_HWP_REQUEST || event->msr.address == MSR_AMD_REQUEST)
        put_thread_request(reducer, event->cpu, event->time_ns,
                           event->msr.address == MSR_HWP_REQUEST ? ENCODING_HWP : ENCODING_AMD_CPPC,
                           event->msr.value);
}

void hwp_reducer_add(struct hwp_reducer *reducer, const struct event *logged)
{
    struct event event = *logged;
    event.cpu = event.about;
    event.about = 0;
    switch (event.kind) {
    case EVENT_MEASURE: add_measure(reducer, event); break;
    case EVENT_UTILITY: add_utility(reducer, event); break;
    case EVENT_CONCURRENCY: add_concurrency(reducer, event); break;
    case EVENT_REGISTER: add_register(reducer, &event); break;
    case EVENT_SETUP: add_setup(reducer, &event); break;
    case EVENT_HWP_DOMAIN_REQUEST: add_domain_request(reducer, event); break;
    case EVENT_AUTONOMY: add_autonomy(reducer, &event); break;
    default: add_request(reducer, event);
    }
}

void hwp_reducer_free(struct hwp_reducer *reducer)
{
    ARRAY_FREE(&reducer->cpus);
    ARRAY_FREE(&reducer->packages);
    ARRAY_FREE(&reducer->concurrency_ticks);
    id_map_free(&reducer->concurrency_places);
}
