#include "decode/etw/idle.h"

/* The kernel keeps its states in a 32-bit mask, so a higher index means a wrong layout. */
enum { PLAUSIBLE_STATES = 32, LATENCY_SAMPLE_INVALID = 0x4 };

bool etw_decode_idle_enter(struct payload *payload)
{
    struct event *event = payload_event(payload, EVENT_IDLE_ENTER);
    uint32_t state = read_u32(&payload->bytes);
    event->idle_enter.state = state_index(state);
    event->idle_enter.predicted = true;
    event->idle_enter.properties = read_u16(&payload->bytes);
    event->idle_enter.wake_reason = read_u8(&payload->bytes);
    read_skip(&payload->bytes, 1);
    event->idle_enter.expected_ns = to_ns(read_u64(&payload->bytes), WINDOWS_UNIT_NS);
    return state < PLAUSIBLE_STATES;
}

bool etw_decode_idle_exit(struct payload *payload)
{
    struct event *event = payload_event(payload, EVENT_IDLE_EXIT);
    uint32_t state = read_u32(&payload->bytes), status = read_u32(&payload->bytes);
    event->idle_exit.state = state_index(state);
    event->idle_exit.failed = status >> 31 != 0;
    event->idle_exit.status = event->idle_exit.failed ? status : 0;
    return state < PLAUSIBLE_STATES || event->idle_exit.failed;
}

bool etw_decode_idle_target(struct payload *payload)
{
    struct event *event = payload_event(payload, EVENT_IDLE_TARGET);
    event->target.state = state_index(read_u32(&payload->bytes));
    event->target.old_state = state_index(read_u32(&payload->bytes));
    read_skip(&payload->bytes, 8); /* a mask that cannot say which group it means */
    return true;
}

bool etw_decode_idle_selection(struct payload *payload)
{
    bool platform = payload->record->id == 0x123e;
    struct event *selection = payload_event(payload, EVENT_IDLE_SELECTION);
    selection->selection.platform = platform;
    selection->selection.state = read_u32(&payload->bytes);
    uint32_t vetoes = read_u32(&payload->bytes);
    if (vetoes > PLAUSIBLE_STATES)
        return false;
    for (; vetoes > 0; vetoes--) {
        struct event *veto = payload_event(payload, EVENT_IDLE_VETO);
        veto->veto.platform = platform;
        veto->veto.reason = read_u32(&payload->bytes);
    }
    return true;
}

bool etw_decode_platform_enter(struct payload *payload)
{
    uint32_t state = read_u32(&payload->bytes);
    payload_event(payload, EVENT_PLATFORM_ENTER)->platform_enter.state = state_index(state);
    return state < PLAUSIBLE_STATES;
}

/* A list of states without a count. From version 3, which came with Windows 11, the exit ends with
 * one more value, of unknown meaning. */
bool etw_decode_coordinated_idle(struct payload *payload)
{
    bool entering = payload->record->id == 0x123f;
    size_t values = payload->bytes.left / 4, trailing = !entering && payload->record->version >= 3;
    if (values == 0 || values > PLAUSIBLE_STATES)
        return false;
    for (; values > trailing; values--) {
        struct event *event = payload_event(payload, EVENT_COORDINATED_IDLE);
        event->coordinated.entering = entering;
        event->coordinated.state = read_u32(&payload->bytes);
    }
    return true;
}

bool etw_decode_exit_latency(struct payload *payload)
{
    struct event *event = payload_event(payload, EVENT_EXIT_LATENCY);
    uint32_t flags = read_u32(&payload->bytes);
    event->exit_latency.platform_state = state_index(read_u32(&payload->bytes));
    event->exit_latency.processor_state = state_index(read_u32(&payload->bytes));
    uint32_t returning = read_u32(&payload->bytes), total = read_u32(&payload->bytes);
    if (!(flags & LATENCY_SAMPLE_INVALID) && returning != UINT32_MAX && total != UINT32_MAX) {
        event->exit_latency.valid = true;
        event->exit_latency.return_ns = to_ns(returning, WINDOWS_UNIT_NS);
        event->exit_latency.total_ns = to_ns(total, WINDOWS_UNIT_NS);
    }
    return true;
}

/* Just before the machine sleeps or hibernates, and just after. Their own stamps say it all. */
bool etw_decode_system_sleep(struct payload *payload)
{
    event_add(&payload->out->events, payload->record->id == 0x1230 ? EVENT_SUSPEND : EVENT_RESUME,
              CPU_ALL, payload->time_ns);
    return true;
}
