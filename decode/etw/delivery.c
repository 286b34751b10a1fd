#include "decode/etw/delivery.h"

#include "decode/etw/hwp.h"

enum {
    ID_PARK = 14,
    ID_UNPARK = 15,
    ID_SOFT_PARK = 138,
    ID_PLATFORM_CAP = 46,
    ID_FIRMWARE_CAP = 47,
    ID_DELIVERED_MHZ = 148,
    CONCURRENCY_LIMIT = 1025,
};

static void put_frequency(struct payload *payload, unsigned cpu, uint32_t percent, bool is_estimate)
{
    struct event *event = etw_put_measure(payload, cpu, MEASURE_DELIVERED_MHZ, percent);
    event->measure.is_estimate = is_estimate;
    event->measure.is_percent_of_nominal = true;
}

bool etw_decode_delivered(struct payload *payload)
{
    unsigned version = payload->record->id == ID_DELIVERED_MHZ ? 2 : payload->record->version, cpu;
    if (!payload_read_cpu(payload, &cpu))
        return false;
    etw_put_measure(payload, cpu, MEASURE_DELIVERED_PERCENT, read_u32(&payload->bytes));
    read_skip(&payload->bytes, version >= 1 ? 8 : 0);
    if (payload->record->id == ID_DELIVERED_MHZ)
        etw_put_measure(payload, cpu, MEASURE_DELIVERED_MHZ, read_u32(&payload->bytes));
    else if (version >= 2)
        put_frequency(payload, cpu, read_u32(&payload->bytes), false);
    return true;
}

bool etw_decode_utility(struct payload *payload)
{
    static const uint8_t sizes[] = {31, 40, 49, 50, 51};
    struct reader *bytes = &payload->bytes;
    unsigned cpu;
    read_skip(bytes, 8);
    uint64_t idle = read_u64(bytes), busy = read_u64(bytes);
    uint32_t frequency_percent = read_u32(bytes);
    if (!payload_read_cpu(payload, &cpu))
        return false;
    /* Version 0 predates processors whose performance can differ from their frequency. */
    uint32_t delivered_percent =
        payload->record->version >= 1 ? read_u32(bytes) : frequency_percent;
    etw_skip_until(payload, sizes[payload->record->version]);
    put_frequency(payload, cpu, frequency_percent, true);
    etw_put_measure(payload, cpu, MEASURE_DELIVERED_PERCENT, delivered_percent)
        ->measure.is_estimate = true;
    struct event *event = etw_event_about(payload, EVENT_UTILITY, cpu);
    /* Just before its own stamp, so that it counts in the window that it tells of. */
    event->time_ns -= event->time_ns >= WINDOWS_UNIT_NS ? WINDOWS_UNIT_NS : 0;
    event->utility.busy = busy;
    event->utility.idle = idle;
    event->utility.delivered_percent = percent_plus_one(delivered_percent);
    return (busy | idle) >> 48 == 0; /* more would be no one check's times */
}

bool etw_decode_cap(struct payload *payload)
{
    unsigned id = payload->record->id, cpu;
    if (!payload_read_cpu(payload, &cpu))
        return false;
    etw_put_measure(payload, cpu,
                    id == ID_PLATFORM_CAP   ? MEASURE_PLATFORM_CAP_PERCENT
                    : id == ID_FIRMWARE_CAP ? MEASURE_FIRMWARE_CAP_PERCENT
                                            : MEASURE_THERMAL_CAP_PERCENT,
                    read_u32(&payload->bytes));
    return true;
}

bool etw_decode_long_cap(struct payload *payload)
{
    unsigned cpu;
    if (!payload_read_cpu(payload, &cpu))
        return may_name_hypervisor_cpu(payload);
    struct event fact = payload_fact(payload, FACT_LONG_CAP, cpu);
    fact.long_cap.seconds = read_u32(&payload->bytes);
    read_skip(&payload->bytes, 12);
    fact_put(&payload->out->facts, &fact, NULL);
    return true;
}

bool etw_decode_thermal_constraint(struct payload *payload)
{
    struct cpu_masks cpus;
    uint32_t percent = read_u32(&payload->bytes);
    read_skip(&payload->bytes, 4);
    if (!etw_read_own_group_mask(payload, &cpus))
        return false;
    EACH_CPU (cpu, &cpus)
        etw_put_measure(payload, cpu, MEASURE_THERMAL_CAP_PERCENT, percent);
    return true;
}

bool etw_decode_parking(struct payload *payload)
{
    unsigned id = payload->record->id, cpu;
    read_skip(&payload->bytes, 8);
    if (!payload_read_cpu(payload, &cpu))
        return false;
    if (id == ID_PARK || id == ID_UNPARK) {
        bool is_soft = id == ID_PARK && payload->record->version >= 1 && read_u32(&payload->bytes);
        etw_put_measure(payload, cpu, MEASURE_PARKED, id == ID_PARK && !is_soft);
        etw_put_measure(payload, cpu, MEASURE_SOFT_PARKED, is_soft);
    } else {
        etw_put_measure(payload, cpu,
                        id == ID_SOFT_PARK ? MEASURE_SOFT_PARKED : MEASURE_FORCE_PARKED,
                        read_u32(&payload->bytes) != 0);
    }
    return true;
}

/* A park node's sets of processors: one pointer each in one group, or in the newest versions of
 * its events a list of groups and masks. */
struct node_shape {
    bool has_lists;
    unsigned group_or_count;
};

static struct node_shape read_node_shape(struct payload *payload, unsigned first_version_with_lists)
{
    bool has_lists = payload->record->version >= first_version_with_lists;
    read_skip(&payload->bytes, has_lists ? 2 : 0);
    return (struct node_shape){has_lists, read_u16(&payload->bytes)};
}

static bool read_node_set(struct payload *payload, struct node_shape shape, struct cpu_masks *cpus)
{
    if (shape.has_lists)
        return etw_read_group_masks(payload, shape.group_or_count, cpus);
    *cpus = NO_CPUS;
    return etw_place_mask(payload, shape.group_or_count,
                          read_pointer(&payload->bytes, payload->record->pointer_bytes), cpus);
}

bool etw_decode_park_node(struct payload *payload)
{
    unsigned version = payload->record->version;
    struct node_shape shape = read_node_shape(payload, 4);
    struct cpu_masks members, parked, hinted, soft_parked = NO_CPUS;
    if (!read_node_set(payload, shape, &members) || !read_node_set(payload, shape, &parked))
        return false;
    read_skip(&payload->bytes, version == 0 ? 1 : shape.has_lists ? 4 : 2);
    if ((version >= 2 && !read_node_set(payload, shape, &hinted)) ||
        (version >= 3 && !read_node_set(payload, shape, &soft_parked)))
        return false;
    EACH_CPU (cpu, &members) {
        etw_put_measure(payload, cpu, MEASURE_PARKED, masks_have(&parked, cpu));
        if (version >= 3)
            etw_put_measure(payload, cpu, MEASURE_SOFT_PARKED, masks_have(&soft_parked, cpu));
    }
    return true;
}

bool etw_decode_park_statistics(struct payload *payload)
{
    struct reader *bytes = &payload->bytes;
    unsigned version = payload->record->version;
    struct node_shape shape = read_node_shape(payload, 3);
    struct cpu_masks members;
    if (!read_node_set(payload, shape, &members) || members.first == CPU_LIMIT)
        return false;
    etw_put_measure(payload, members.first, MEASURE_BUSY_CORES,
                    shape.has_lists ? read_u16(bytes) : read_u8(bytes));
    uint32_t count = read_u32(bytes);
    if (count > CONCURRENCY_LIMIT || count > bytes->left / 8)
        return false;
    for (uint16_t busy_cores = 0; busy_cores < count; busy_cores++) {
        struct event *event = etw_event_about(payload, EVENT_CONCURRENCY, members.first);
        event->concurrency.busy_cores = busy_cores;
        event->concurrency.ticks = read_u64(bytes);
    }
    read_skip(bytes, version == 0 ? 0 : shape.has_lists ? 2 : 1);
    read_skip(bytes, version >= 2 ? (uint64_t)count * 8 : 0);
    return true;
}
