/* Between decoder.c and the files that each know one family of payloads. */
#pragma once

#include "decode/etw/decoder.h"

struct payload {
    struct etw_decoder *decoder;
    const struct etw_record *record;
    struct reader bytes;
    struct batch *out;
    int64_t time_ns;
};

/* Returns false when the values make no sense. That, or reading past the end, undoes its output. */
typedef bool payload_decoder(struct payload *payload);

/* idle.c: the kernel's power group */
payload_decoder decode_idle_enter, decode_idle_exit, decode_idle_target, decode_idle_selection,
    decode_platform_enter, decode_coordinated_idle, decode_exit_latency, decode_system_sleep;
/* idle_tables.c: Kernel-Processor-Power's rundowns */
payload_decoder decode_idle_states, decode_firmware_states, decode_bucket_limits,
    decode_idle_accounting, decode_platform_accounting, decode_veto_name, decode_power_summary;
/* deep_idle.c */
payload_decoder decode_deep_idle;
/* heap.c */
payload_decoder decode_heap_call, decode_heap_rundown, decode_stack, decode_heap_snapshot;
/* processor_trace.c */
payload_decoder decode_pt;
/* switches.c */
payload_decoder decode_context_switch, decode_compact_switches;
/* wake_sources.c */
payload_decoder decode_dpc, decode_isr, decode_framework_call, decode_ipi_send, decode_ipi_receipt,
    decode_ready_thread, decode_timer_expiry, decode_clock_tick;
/* system.c */
payload_decoder decode_process, decode_thread, decode_thread_name, decode_image, decode_cpu_model,
    decode_cpu_numbers, decode_cpu_groups, decode_processor_id;
/* requests.c */
payload_decoder decode_processor_state, decode_domain_state, decode_qos_selection,
    decode_classic_perf_state, decode_domain_members, decode_processor_performance, decode_autonomy;
/* delivery.c */
payload_decoder decode_delivered, decode_utility, decode_cap, decode_long_cap,
    decode_thermal_constraint, decode_parking, decode_park_node, decode_park_statistics;

#define WINDOWS_UNIT_NS 100

/* An event at the record's time, on the CPU that logged it. */
static inline struct event *payload_event(struct payload *payload, enum event_kind kind)
{
    return event_add(&payload->out->events, kind, payload->record->cpu, payload->time_ns);
}

static inline struct event payload_fact(const struct payload *payload, enum event_kind kind,
                                        unsigned cpu)
{
    return event_make(kind, cpu, payload->time_ns);
}

/* Reads a u16 group and a u8 number. False when no processor can have them. */
bool payload_read_cpu(struct payload *payload, unsigned *cpu);

/* Version 1 of events 37 and 55 counts Hyper-V's processors, of which Windows may have only some.
 */
static inline bool may_name_hypervisor_cpu(const struct payload *payload)
{
    return payload->record->version == 1;
}

bool payload_place_cpu(const struct payload *payload, unsigned group, unsigned number,
                       unsigned *cpu);
