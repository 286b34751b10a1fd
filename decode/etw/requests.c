#include "decode/etw/requests.h"

#include "decode/etw/hwp.h"

enum { QOS_RECORD_BYTES = 56 };

static uint16_t read_percent(struct reader *bytes)
{
    return percent_plus_one(read_u32(bytes));
}

static void read_preferences(struct reader *bytes, struct hwp_request *request)
{
    uint32_t epp_percent = read_u32(bytes);
    request->epp_percent = epp_percent <= 100 ? (uint8_t)(epp_percent + 1) : 0;
    request->window_us = read_u32(bytes) + 1;
}

static void read_autonomous(struct reader *bytes, struct hwp_request *request)
{
    request->flags |= read_u32(bytes) ? HWP_AUTONOMOUS : HWP_NOT_AUTONOMOUS;
}

static void read_class(struct reader *bytes, struct hwp_request *request)
{
    uint32_t qos_class = read_u32(bytes);
    request->qos_class = qos_class < QOS_CLASS_LIMIT ? (uint8_t)(qos_class + 1) : 0;
}

static void set_state(struct hwp_request *request, uint64_t raw)
{
    request->raw = raw;
    request->flags |= HWP_HAS_RAW | HWP_IS_STATE;
}

static void put_request(struct payload *payload, unsigned cpu, struct hwp_request request,
                        uint32_t mhz)
{
    etw_event_about(payload, EVENT_HWP_REQUEST, cpu)->request = request;
    if (mhz > 0)
        etw_put_measure(payload, cpu, MEASURE_REQUESTED_MHZ, mhz)->measure.is_estimate =
            request.flags & (HWP_FROM_DOMAIN | HWP_FROM_RUNDOWN) ? 1 : 0;
}

bool etw_decode_processor_state(struct payload *payload)
{
    struct reader *bytes = &payload->bytes;
    struct hwp_request request = {0};
    unsigned version = payload->record->version, cpu;
    uint32_t state = read_u32(bytes), mhz = read_u32(bytes);
    if (!payload_read_cpu(payload, &cpu))
        return false;
    if (version >= 1)
        request.desired_percent = read_percent(bytes);
    read_skip(bytes, version >= 2 ? 4 : 0);
    if (version >= 3) {
        request.min_percent = read_percent(bytes);
        request.max_percent = read_percent(bytes);
        read_preferences(bytes, &request);
        read_autonomous(bytes, &request);
        read_skip(bytes, version == 3 ? 8 : 4);
    }
    if (version >= 4)
        read_class(bytes, &request);
    read_skip(bytes, version >= 5 ? 12 : 0);
    set_state(&request, state);
    put_request(payload, cpu, request, mhz);

    return true;
}

/* Where no rundown numbers the domains, the guess is that each goes by its first CPU. */
static void put_members(struct payload *payload, const struct cpu_masks *cpus, unsigned domain,
                        bool is_guess)
{
    EACH_CPU (cpu, cpus) {
        struct event *event = etw_event_about(payload, EVENT_SETUP, cpu);
        event->setup.domain = domain < DOMAIN_LIMIT ? (uint16_t)(domain + 1) : 0;
        event->setup.domain_is_guess = is_guess;
    }
}

bool etw_decode_domain_members(struct payload *payload)
{
    struct cpu_masks cpus;
    if (!etw_read_group_masks(payload, read_u16(&payload->bytes), &cpus))
        return false;
    read_skip(&payload->bytes, (uint64_t)read_u32(&payload->bytes) * 4);
    uint32_t domain = payload->record->version >= 1 ? read_u32(&payload->bytes) : cpus.first;
    if (payload->bytes.overrun || (domain >= DOMAIN_LIMIT && cpus.first < CPU_LIMIT))
        return false;
    put_members(payload, &cpus, domain, false);
    return true;
}

bool etw_decode_domain_state(struct payload *payload)
{
    struct reader *bytes = &payload->bytes;
    struct hwp_request request = {.flags = HWP_FROM_DOMAIN};
    struct cpu_masks cpus;
    unsigned version = payload->record->version;
    uint32_t state = read_u32(bytes), mhz = read_u32(bytes);
    if (!etw_read_group_masks(payload, read_u16(bytes), &cpus))
        return false;
    if (version >= 1)
        request.desired_percent = read_percent(bytes);
    if (version >= 2) {
        request.min_percent = read_percent(bytes);
        request.max_percent = read_percent(bytes);
        read_skip(bytes, 4);
    }
    if (version >= 3)
        read_autonomous(bytes, &request);
    if (bytes->overrun || cpus.first == CPU_LIMIT)
        return true; /* an empty domain is one of the hypervisor's */
    set_state(&request, state);
    put_members(payload, &cpus, cpus.first, true);
    EACH_CPU (cpu, &cpus)
        put_request(payload, cpu, request, mhz);
    etw_event_about(payload, EVENT_HWP_DOMAIN_REQUEST, cpus.first)->request = request;
    return true;
}

/* Version 0's record is not known, so either is read only if its size is version 1's. */
bool etw_decode_qos_selection(struct payload *payload)
{
    struct reader *bytes = &payload->bytes;
    uint32_t domain = read_u32(bytes), count = read_u16(bytes);
    if (domain >= DOMAIN_LIMIT || count > QOS_CLASS_LIMIT ||
        bytes->left != count * QOS_RECORD_BYTES)
        return false;
    for (uint8_t i = 0; i < count; i++) {
        struct hwp_request request = {.domain = (uint16_t)domain, .qos_class = i + 1};
        uint64_t state = read_u64(bytes);
        request.desired_percent = read_percent(bytes);
        read_skip(bytes, 4);
        request.min_percent = read_percent(bytes);
        request.max_percent = read_percent(bytes);
        read_skip(bytes, 4);
        read_preferences(bytes, &request);
        read_autonomous(bytes, &request);
        request.flags |= read_u32(bytes) ? HWP_INHERITS : 0;
        read_skip(bytes, 12);
        set_state(&request, state);
        if (state != 0 || request.max_percent > 1) /* else this build has no such class */
            etw_event_about(payload, EVENT_HWP_DOMAIN_REQUEST, 0)->request = request;
    }
    return true;
}

bool etw_decode_classic_perf_state(struct payload *payload)
{
    struct cpu_masks cpus;
    read_skip(&payload->bytes, 4);
    uint32_t mhz = read_u32(&payload->bytes);
    read_skip(&payload->bytes, 4);
    bool has_failed = read_u32(&payload->bytes) >> 31;
    if (!etw_read_own_group_mask(payload, &cpus))
        return false;
    EACH_CPU (cpu, &cpus) {
        if (!has_failed && mhz > 0)
            etw_put_measure(payload, cpu, MEASURE_REQUESTED_MHZ, mhz)->measure.is_estimate = true;
    }
    return true;
}

static void put_class_rank(struct payload *payload, unsigned cpu)
{
    struct event fact = payload_fact(payload, FACT_CPU_CLASS, cpu);
    fact.cpu_class.rank = read_u8(&payload->bytes);
    fact_put(&payload->out->facts, &fact, NULL);
}

bool etw_decode_processor_performance(struct payload *payload)
{
    static const uint8_t sizes[] = {23, 39, 45, 61, 61, 62, 66, 70, 74, 78};
    struct reader *bytes = &payload->bytes;
    struct hwp_request request = {.flags = HWP_FROM_RUNDOWN};
    unsigned version = payload->record->version, cpu;
    if (bytes->left < sizes[version] || !payload_read_cpu(payload, &cpu))
        return false;
    etw_put_measure(payload, cpu, MEASURE_PARKED, read_u32(bytes) != 0);
    etw_put_measure(payload, cpu, MEASURE_FIRMWARE_CAP_PERCENT, read_u32(bytes));
    etw_put_measure(payload, cpu, MEASURE_THERMAL_CAP_PERCENT, read_u32(bytes));
    request.desired_percent = read_percent(bytes);
    etw_put_nominal(payload, cpu, read_u32(bytes));
    if (version >= 1) {
        request.min_percent = read_percent(bytes);
        request.max_percent = read_percent(bytes);
        read_skip(bytes, 4);
        etw_put_measure(payload, cpu, MEASURE_DELIVERED_PERCENT, read_u32(bytes))
            ->measure.is_estimate = true;
    }
    if (version >= 2) {
        put_class_rank(payload, cpu);
        read_skip(bytes, 1);
        read_autonomous(bytes, &request);
    }
    if (version >= 3)
        read_preferences(bytes, &request);
    if (version >= 4)
        read_class(bytes, &request);
    if (version >= 7) {
        etw_skip_until(payload, 66);
        etw_put_measure(payload, cpu, MEASURE_SOFT_PARKED, read_u32(bytes) != 0);
    }
    uint32_t mhz = version >= 8 ? read_u32(bytes) : 0;
    if (mhz > 0)
        etw_put_measure(payload, cpu, MEASURE_DELIVERED_MHZ, mhz)->measure.is_estimate = true;
    if (version >= 9 && !read_u32(bytes))
        request.epp_percent = 0;
    put_request(payload, cpu, request, 0);
    return true;
}

bool etw_decode_autonomy(struct payload *payload)
{
    unsigned cpu;
    if (!payload_read_cpu(payload, &cpu))
        return false;
    etw_event_about(payload, EVENT_AUTONOMY, cpu)->autonomy.is_on = read_u32(&payload->bytes) != 0;
    return true;
}
