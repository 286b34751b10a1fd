#include "decode/etw/wake_sources.h"

enum {
    HOOK_THREADED_DPC = 0x0f42,
    HOOK_TIMER_DPC = 0x0f45,
    HOOK_PASSIVE_ISR = 0x0f5f,
    HOOK_FRAMEWORK_ISR = 0x0f60,
    HOOK_FRAMEWORK_PASSIVE_ISR = 0x0f61,
    /* Windows keeps these two for sampling, by a timer and by performance counters. */
    VECTOR_PROFILE_TIMER = 0xfd,
    VECTOR_PROFILE_COUNTER = 0xfe,
    READIED_FROM_DPC = 0x1,
};

/* To the nearest nanosecond, so that sums do not drift. False for a start that cannot be:
 * only a DPC that the machine sleeps in takes hours. */
static bool read_length(struct payload *payload, int64_t *length_ns)
{
    uint64_t start = read_u64(&payload->bytes), end = payload->record->ticks;
    uint64_t ticks_per_s = payload->decoder->clock.ticks_per_s;
    if (start > end)
        return false;
    *length_ns =
        end - start < UINT32_MAX
            ? (int64_t)(((end - start) * (uint64_t)NS_PER_S + ticks_per_s / 2) / ticks_per_s)
            : etw_clock_ns(&(struct etw_clock){start, ticks_per_s}, end);
    return *length_ns < 3600 * NS_PER_S || start >= payload->decoder->clock.origin_ticks;
}

static bool decode_span(struct payload *payload, enum routine_kind kind, struct event **added)
{
    struct event *event = *added = payload_event(payload, EVENT_INTERRUPT);
    event->interrupt.kind = (uint8_t)kind;
    bool is_sound = read_length(payload, &event->interrupt.length_ns);
    event->interrupt.address = read_pointer(&payload->bytes, payload->record->pointer_bytes);
    return is_sound;
}

bool etw_decode_dpc(struct payload *payload)
{
    unsigned hook = payload->record->id;
    struct event *event;
    bool is_sound = decode_span(
        payload, hook == HOOK_THREADED_DPC ? ROUTINE_THREADED_DPC : ROUTINE_DPC, &event);
    event->interrupt.role = hook == HOOK_TIMER_DPC ? ROLE_TIMER : ROLE_PLAIN;
    return is_sound;
}

/* The vector tells a profiler's interrupt even where its samples go to another tool's session. */
bool etw_decode_isr(struct payload *payload)
{
    struct event *event;
    bool is_sound = decode_span(
        payload, payload->record->id == HOOK_PASSIVE_ISR ? ROUTINE_PASSIVE_ISR : ROUTINE_ISR,
        &event);
    read_skip(&payload->bytes, 1);
    unsigned vector = read_u16(&payload->bytes);
    if (vector == VECTOR_PROFILE_TIMER || vector == VECTOR_PROFILE_COUNTER)
        event->interrupt.role = ROLE_PROFILER;
    return is_sound;
}

bool etw_decode_framework_call(struct payload *payload)
{
    unsigned hook = payload->record->id;
    struct event *event = payload_event(payload, EVENT_FRAMEWORK_CALL);
    event->interrupt.kind = hook == HOOK_FRAMEWORK_ISR           ? ROUTINE_ISR
                            : hook == HOOK_FRAMEWORK_PASSIVE_ISR ? ROUTINE_PASSIVE_ISR
                                                                 : ROUTINE_DPC;
    event->interrupt.address = read_pointer(&payload->bytes, payload->record->pointer_bytes);
    return true;
}

bool etw_decode_ipi_receipt(struct payload *payload)
{
    return decode_span(payload, ROUTINE_IPI, &(struct event *){0});
}

/* It is placed at its start, which is when its targets were asked. */
bool etw_decode_ipi_send(struct payload *payload)
{
    struct reader *bytes = &payload->bytes;
    int64_t length_ns;
    if (!read_length(payload, &length_ns))
        return false;
    uint64_t address = read_pointer(bytes, payload->record->pointer_bytes);
    read_skip(bytes, 8);
    uint32_t groups = read_u32(bytes);
    for (uint32_t group = 0; group < groups && group < PROCESSOR_GROUP_LIMIT; group++) {
        uint64_t targets = read_u64(bytes);
        unsigned slot = payload->decoder->cpu_slot[group][0];
        if (targets == 0 || (slot == 0 && group > 0))
            continue;
        struct event *event = payload_event(payload, EVENT_IPI_SEND);
        event->time_ns -= length_ns;
        event->ipi.targets = targets;
        event->ipi.first_cpu = (uint16_t)(slot ? slot - 1 : 0);
        event->ipi.address = address;
        event->ipi.by_tid = payload->record->tid;
    }
    return groups <= PROCESSOR_GROUP_LIMIT;
}

bool etw_decode_ready_thread(struct payload *payload)
{
    struct event *event = payload_event(payload, EVENT_READY);
    event->ready.tid = read_u32(&payload->bytes);
    event->ready.by_tid = payload->record->tid;
    bool from_dpc = read_u32(&payload->bytes) >> 16 & READIED_FROM_DPC;
    event->ready.context = from_dpc ? READY_BY_INTERRUPT : READY_UNSURE;
    return true;
}

bool etw_decode_timer_expiry(struct payload *payload)
{
    payload_event(payload, EVENT_TIMER);
    return true;
}

bool etw_decode_clock_tick(struct payload *payload)
{
    payload_event(payload, EVENT_CLOCK_TICK);
    return true;
}
