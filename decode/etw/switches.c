#include "decode/etw/switches.h"

enum { HOOK_SWITCH = 0x0524, COMPACT_THREADS = 16 };
enum compact_packet { PACKET_IDLE_SHORT, PACKET_IDLE, PACKET_LITE, PACKET_FULL };

bool etw_read_switch(const struct etw_record *record, uint32_t *old_tid, uint32_t *new_tid)
{
    if (record->provider != ETW_KERNEL || record->id != HOOK_SWITCH ||
        record->payload.left < (record->version >= 5 ? 28 : 24))
        return false;
    *new_tid = load_u32(record->payload.next);
    *old_tid = load_u32(record->payload.next + 4);
    return true;
}

bool etw_decode_context_switch(struct payload *payload)
{
    struct event *event = payload_event(payload, EVENT_SWITCH);
    if (!etw_read_switch(payload->record, &event->context_switch.old_tid,
                         &event->context_switch.new_tid))
        return false;
    /* Byte 10 means something else unless the idle thread is leaving. */
    event->context_switch.last_state =
        event->context_switch.old_tid == 0 ? state_index(payload->bytes.next[10]) : STATE_NONE;
    return true;
}

/* Returns the ticks since the packet before, and the thread that left. */
static uint32_t read_packet(struct reader *bytes, const uint8_t *threads, uint32_t *old_tid)
{
    enum compact_packet kind = bytes->next[0] & 3;
    uint32_t word = kind == PACKET_IDLE_SHORT ? read_u16(bytes) : read_u32(bytes);
    if (kind == PACKET_LITE) {
        *old_tid = load_u32(threads + (size_t)4 * (word >> 2 & 15));
        return word >> 15;
    }
    *old_tid = kind == PACKET_FULL ? load_u32(threads + (size_t)4 * (read_u32(bytes) & 15)) : 0;
    return word >> 2;
}

bool etw_decode_compact_switches(struct payload *payload)
{
    struct reader *bytes = &payload->bytes;
    __typeof__(&payload->decoder->compact[0]) previous =
        &payload->decoder->compact[payload->record->cpu];
    uint64_t ticks = read_u64(bytes);
    const uint8_t *threads = read_bytes(bytes, (size_t)5 * COMPACT_THREADS);
    while (bytes->left >= 2) {
        uint32_t old_tid;
        ticks += read_packet(bytes, threads, &old_tid);
        if (previous->waiting) {
            struct event *event = payload_event(payload, EVENT_SWITCH);
            event->time_ns = previous->time_ns;
            event->context_switch.old_tid = previous->tid;
            event->context_switch.new_tid = old_tid;
            event->context_switch.last_state = STATE_NONE;
        }
        previous->time_ns = etw_clock_ns(&payload->decoder->clock, ticks);
        previous->tid = old_tid;
        previous->waiting = true;
    }
    if (bytes->overrun || ticks > payload->record->ticks)
        previous->waiting = false;
    return previous->waiting || ticks <= payload->record->ticks;
}
