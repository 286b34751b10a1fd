#include "decode/hwp/reducer.h"

#include "decode/hwp/registers.h"

enum { RANK_RUNDOWN = 1, RANK_DOMAIN, RANK_OWN, CONCURRENCY_CELL_LIMIT = 4 * CPU_LIMIT };

static struct folded_cpu *folded(struct performance_fold *fold, unsigned cpu)
{
    while (fold->cpus.count <= cpu)
        *ARRAY_PUSH(&fold->cpus) = (struct folded_cpu){0};
    return &fold->cpus.items[cpu];
}

static void pass_on(struct performance_fold *fold, const struct event *event)
{
    if (!fold->has_begun)
        fact_put(fold->facts, &(struct event){.kind = FACT_PERFORMANCE}, NULL);
    fold->has_begun = true;
    fold->out.take(fold->out.context, event);
}

/* Under CPPC, State is either Intel's register or a plain level. It is taken for the register only
 * if its top byte is the EPP that the event gives beside it, or that of an earlier one was. */
static enum encoding encoding_of_state(const struct performance_fold *fold,
                                       const struct perf_request *request)
{
    enum { P_STATES_PLUS_ONE = 2, CPPC_PLUS_ONE = 4 };
    if (fold->implementation != CPPC_PLUS_ONE)
        return fold->implementation == P_STATES_PLUS_ONE ? ENCODING_P_STATE : ENCODING_UNKNOWN;
    if (fold->is_not_intel || request->raw <= UINT8_MAX)
        return ENCODING_CPPC_LEVEL;
    bool epp_agrees = request->epp_percent
                          ? hwp_fields(request->raw).epp == 255 * (request->epp_percent - 1) / 100
                          : fold->has_seen_hwp;
    return epp_agrees && hwp_is_plausible(request->raw) ? ENCODING_HWP : ENCODING_UNKNOWN;
}

static void pass_request(struct performance_fold *fold, struct event event)
{
    if (event.request.flags & REQUEST_IS_STATE)
        event.request.encoding = (uint8_t)encoding_of_state(fold, &event.request);
    fold->has_seen_hwp |= event.request.encoding == ENCODING_HWP;
    event.request.flags &= REQUEST_IS_STATE - 1;
    pass_on(fold, &event);
}

static void set_domain(struct performance_fold *fold, const struct event *cause,
                       unsigned domain_plus_one)
{
    struct folded_cpu *cpu = folded(fold, cause->cpu);
    struct event fact = event_make(FACT_DOMAIN, cause->cpu, cause->time_ns);
    fact.domain.id = (uint16_t)(domain_plus_one - 1);
    if (cpu->domain == domain_plus_one || domain_plus_one > DOMAIN_LIMIT)
        return;
    cpu->domain = (uint16_t)domain_plus_one;
    fact_put(fold->facts, &fact, NULL);
}

/* A CPU whose domain nothing has told is one of its own. */
static void pass_as_domain_request(struct performance_fold *fold, struct event event)
{
    if (folded(fold, event.cpu)->domain == 0)
        set_domain(fold, &event, event.cpu + 1u);
    if (folded(fold, event.cpu)->domain == 0)
        return;
    event.request.domain = folded(fold, event.cpu)->domain - 1;
    event.kind = EVENT_DOMAIN_REQUEST;
    event.cpu = 0;
    pass_request(fold, event);
}

static void add_request(struct performance_fold *fold, struct event event)
{
    struct folded_cpu *cpu = folded(fold, event.cpu);
    unsigned flags = event.request.flags;
    unsigned rank = flags & REQUEST_FROM_RUNDOWN  ? RANK_RUNDOWN
                    : flags & REQUEST_FROM_DOMAIN ? RANK_DOMAIN
                                                  : RANK_OWN;
    if (rank < cpu->request_rank)
        return;
    cpu->request_rank = (uint8_t)rank;
    cpu->request = event.request;
    pass_request(fold, event);
    /* Most builds log no class's request but by a CPU taking it up. */
    if (rank == RANK_OWN && event.request.qos_class && !fold->has_seen_classes)
        pass_as_domain_request(fold, event);
}

static void add_domain_request(struct performance_fold *fold, struct event event)
{
    fold->has_seen_classes |= event.request.qos_class != 0;
    if (event.request.flags & REQUEST_FROM_DOMAIN)
        pass_as_domain_request(fold, event);
    else
        pass_request(fold, event);
}

static void add_setup(struct performance_fold *fold, const struct event *event)
{
    struct folded_cpu *cpu = folded(fold, event->cpu);
    cpu->nominal_mhz = event->setup.nominal_mhz ? event->setup.nominal_mhz : cpu->nominal_mhz;
    if (event->setup.domain && !(event->setup.domain_is_guess && cpu->domain_is_known)) {
        cpu->domain_is_known = !event->setup.domain_is_guess;
        set_domain(fold, event, event->setup.domain);
    }
    fold->is_not_intel |= event->setup.is_not_intel;
    if (event->setup.implementation == 0 || event->setup.implementation == fold->implementation)
        return;
    fold->implementation = event->setup.implementation;
    for (unsigned id = 0; id < fold->cpus.count; id++) {
        struct event again = event_make(EVENT_REQUEST, id, event->time_ns);
        again.request = fold->cpus.items[id].request;
        if (again.request.flags & REQUEST_IS_STATE)
            pass_request(fold, again);
    }
}

static void add_autonomy(struct performance_fold *fold, const struct event *change)
{
    struct folded_cpu *cpu = folded(fold, change->cpu);
    struct event event = event_make(EVENT_REQUEST, change->cpu, change->time_ns);
    cpu->request.flags &= (uint8_t) ~(REQUEST_AUTONOMOUS | REQUEST_NOT_AUTONOMOUS);
    cpu->request.flags |= change->autonomy.is_on ? REQUEST_AUTONOMOUS : REQUEST_NOT_AUTONOMOUS;
    event.request = cpu->request;
    pass_request(fold, event);
}

static void add_measure(struct performance_fold *fold, struct event event)
{
    struct folded_cpu *cpu = folded(fold, event.cpu);
    uint16_t bit = (uint16_t)(1u << event.measure.measure);
    if (is_idle_limit(&event)) { /* which tells nothing of performance */
        fold->out.take(fold->out.context, &event);
        return;
    }
    if (event.measure.measure == MEASURE_ASKED_MHZ)
        cpu->has_asked_mhz = event.measure.value != MEASURE_WITHDRAWN;
    if (event.measure.is_estimate && cpu->exact_measures & bit)
        return;
    if (event.measure.is_percent_of_nominal) {
        if (cpu->nominal_mhz == 0)
            return;
        event.measure.value = (uint32_t)MIN(
            ((uint64_t)cpu->nominal_mhz * event.measure.value + 50) / 100, UINT32_MAX);
    }
    cpu->exact_measures |= event.measure.is_estimate ? 0 : bit;
    event.measure.is_estimate = event.measure.is_percent_of_nominal = false;
    pass_on(fold, &event);
}

static void add_utility(struct performance_fold *fold, struct event event)
{
    struct folded_cpu *cpu = folded(fold, event.cpu);
    int64_t span_ns = MAX(event.time_ns - MAX(cpu->utility_ns, fold->resumed_ns), 0);
    event.utility.span_us = (uint32_t)MIN(span_ns / NS_PER_US, UINT32_MAX);
    cpu->utility_ns = event.time_ns;
    pass_on(fold, &event);
}

static void add_concurrency(struct performance_fold *fold, struct event event)
{
    uint64_t key = (uint64_t)event.cpu << 16 | event.concurrency.busy_cores;
    uint64_t total_ticks = event.concurrency.ticks;
    uint32_t place = id_map_get(&fold->concurrency_places, key);
    if (place) {
        uint64_t *before_ticks = &fold->concurrency_ticks.items[place - 1];
        event.concurrency.ticks = total_ticks - MIN(*before_ticks, total_ticks);
        *before_ticks = total_ticks;
        if (event.concurrency.ticks > 0)
            pass_on(fold, &event);
    } else if (fold->concurrency_ticks.count < CONCURRENCY_CELL_LIMIT) {
        *ARRAY_PUSH(&fold->concurrency_ticks) = total_ticks;
        id_map_put(&fold->concurrency_places, key, (uint32_t)fold->concurrency_ticks.count);
        event.kind = FACT_CONCURRENCY;
        fact_put(fold->facts, &event, NULL);
    }
}

static struct folded_package *package_of(struct performance_fold *fold, unsigned id)
{
    unsigned package = folded(fold, id)->package;
    while (fold->packages.count <= package)
        *ARRAY_PUSH(&fold->packages) = (struct folded_package){0};
    return &fold->packages.items[package];
}

/* A request may name a level above the highest, which then stands for that. */
static unsigned reachable(const struct folded_cpu *cpu, unsigned level)
{
    return cpu->highest_level ? MIN(level, cpu->highest_level) : level;
}

/* Zero when it is not known. */
static uint32_t level_mhz(const struct folded_cpu *cpu, unsigned level)
{
    level = reachable(cpu, level);
    if (cpu->level_khz) /* intel_pstate gives a level the P-state at or below it */
        return (uint32_t)(round_down((int64_t)level * cpu->level_khz, P_STATE_STEP_KHZ) / 1000);
    return cpu->nominal_level ? cpu->nominal_mhz * level / cpu->nominal_level : 0;
}

static uint16_t level_percent(const struct folded_cpu *cpu, unsigned level)
{
    bool by_frequency = cpu->level_khz && cpu->nominal_mhz;
    uint32_t part = by_frequency ? level_mhz(cpu, level) : reachable(cpu, level);
    uint32_t nominal = by_frequency ? cpu->nominal_mhz : cpu->nominal_level;
    return nominal ? percent_plus_one((100 * part + nominal / 2) / nominal) : 0;
}

static struct perf_request request_of(const struct folded_cpu *cpu, enum encoding encoding,
                                      uint64_t raw, struct request_fields fields)
{
    return (struct perf_request){
        .raw = raw,
        .encoding = (uint8_t)encoding,
        .flags = REQUEST_HAS_RAW | REQUEST_IS_REGISTER |
                 (fields.desired ? REQUEST_NOT_AUTONOMOUS : REQUEST_AUTONOMOUS),
        .min_percent = level_percent(cpu, fields.min),
        .max_percent = level_percent(cpu, fields.max),
        .desired_percent = fields.desired ? level_percent(cpu, fields.desired) : 0,
        .epp_percent = percent_of_epp(fields.epp) + 1,
        .window_us = encoding == ENCODING_HWP ? fields.window_us + 1 : 0,
    };
}

static bool follows_package(const struct folded_cpu *cpu)
{
    return cpu->request.raw >> HWP_PACKAGE_CONTROL_BIT & 1;
}

/* The register's percentages are those of the first CPU that follows it. */
static void tell_package_request(struct performance_fold *fold, unsigned id, int64_t time_ns)
{
    struct folded_package *package = package_of(fold, id);
    struct event event = event_make(EVENT_DOMAIN_REQUEST, 0, time_ns);
    uint16_t package_plus_one = folded(fold, id)->package;
    const struct folded_cpu *follower = NULL;
    ARRAY_EACH (cpu, &fold->cpus)
        if (!follower && cpu->package == package_plus_one && follows_package(cpu))
            follower = cpu;
    if (package->request == 0 || (!follower && !package->is_told))
        return;
    event.request = follower ? request_of(follower, ENCODING_HWP, package->request,
                                          hwp_fields(package->request))
                             : (struct perf_request){.encoding = ENCODING_NONE};
    event.request.domain = package_plus_one - 1;
    package->is_told = follower != NULL;
    pass_request(fold, event);
}

/* A request that leaves the processor a range asks for no frequency. A driver may have logged one
 * before, as intel_pstate does for the performance governor, and never takes that back. */
static void settle_frequency(struct performance_fold *fold, unsigned id, int64_t time_ns,
                             struct request_fields fields)
{
    const struct folded_cpu *cpu = folded(fold, id);
    struct event event = event_make(EVENT_MEASURE, id, time_ns);
    unsigned level = fields.desired ? fields.desired : fields.min == fields.max ? fields.max : 0;
    uint32_t mhz = level_mhz(cpu, level);
    event.measure.measure = MEASURE_ASKED_MHZ;
    event.measure.value = mhz ? mhz : MEASURE_WITHDRAWN;
    if (mhz || cpu->has_asked_mhz)
        add_measure(fold, event);
}

static void put_thread_request(struct performance_fold *fold, unsigned id, int64_t time_ns,
                               enum encoding encoding, uint64_t raw)
{
    const struct folded_cpu *cpu = folded(fold, id);
    struct event event = event_make(EVENT_REQUEST, id, time_ns);
    uint64_t package_raw = package_of(fold, id)->request;
    bool followed_package = follows_package(cpu);
    struct request_fields fields =
        encoding == ENCODING_HWP ? hwp_fields(hwp_in_force(raw, package_raw)) : amd_fields(raw);
    event.request = request_of(cpu, encoding, raw, fields);
    if (package_raw == 0 && encoding == ENCODING_HWP &&
        hwp_in_force(raw, 0) != hwp_in_force(raw, UINT64_MAX))
        event.request = (struct perf_request){.raw = raw, .flags = REQUEST_HAS_RAW};
    add_request(fold, event);
    settle_frequency(fold, id, time_ns, fields);
    if (follows_package(cpu) != followed_package)
        tell_package_request(fold, id, time_ns);
}

static void add_package_request(struct performance_fold *fold, const struct event *write)
{
    uint16_t package = folded(fold, write->cpu)->package;
    if (package == 0 || package_of(fold, write->cpu)->request == write->msr.value)
        return;
    package_of(fold, write->cpu)->request = write->msr.value;
    tell_package_request(fold, write->cpu, write->time_ns);
    for (unsigned id = 0; id < fold->cpus.count; id++) {
        const struct folded_cpu *cpu = &fold->cpus.items[id];
        if (cpu->package == package && follows_package(cpu))
            put_thread_request(fold, id, write->time_ns, ENCODING_HWP, cpu->request.raw);
    }
}

static void add_register(struct performance_fold *fold, const struct event *event)
{
    struct folded_cpu *cpu = folded(fold, event->cpu);
    if (event->msr.package && event->msr.package <= DOMAIN_LIMIT) { /* a write has none of these */
        cpu->package = event->msr.package;
        cpu->nominal_mhz = event->msr.nominal_mhz;
        cpu->level_khz = event->msr.level_khz;
        cpu->nominal_level = event->msr.nominal_level;
        cpu->highest_level = event->msr.highest_level;
    }
    if (event->msr.address == MSR_HWP_REQUEST_PACKAGE)
        add_package_request(fold, event);
    else if (event->msr.address == MSR_HWP_REQUEST || event->msr.address == MSR_AMD_REQUEST)
        put_thread_request(fold, event->cpu, event->time_ns,
                           event->msr.address == MSR_HWP_REQUEST ? ENCODING_HWP : ENCODING_AMD_CPPC,
                           event->msr.value);
}

void performance_add(struct performance_fold *fold, const struct event *logged)
{
    struct event event = *logged;
    event.cpu = event.about;
    event.about = 0;
    switch (event.kind) {
    case EVENT_MEASURE: add_measure(fold, event); break;
    case EVENT_UTILITY: add_utility(fold, event); break;
    case EVENT_CONCURRENCY: add_concurrency(fold, event); break;
    case EVENT_REGISTER: add_register(fold, &event); break;
    case EVENT_SETUP: add_setup(fold, &event); break;
    case EVENT_DOMAIN_REQUEST: add_domain_request(fold, event); break;
    case EVENT_AUTONOMY: add_autonomy(fold, &event); break;
    default: add_request(fold, event);
    }
}

void performance_free(struct performance_fold *fold)
{
    ARRAY_FREE(&fold->cpus);
    ARRAY_FREE(&fold->packages);
    ARRAY_FREE(&fold->concurrency_ticks);
    id_map_free(&fold->concurrency_places);
}
