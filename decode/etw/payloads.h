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
payload_decoder etw_decode_idle_enter, etw_decode_idle_exit, etw_decode_idle_target,
    etw_decode_idle_selection, etw_decode_platform_enter, etw_decode_coordinated_idle,
    etw_decode_exit_latency, etw_decode_system_sleep;
/* idle_tables.c: Kernel-Processor-Power's rundowns */
payload_decoder etw_decode_idle_states, etw_decode_firmware_states, etw_decode_bucket_limits,
    etw_decode_idle_accounting, etw_decode_platform_accounting, etw_decode_veto_name,
    etw_decode_power_summary;
/* deep_idle.c */
payload_decoder etw_decode_deep_idle;
/* heap.c */
payload_decoder etw_decode_heap_call, etw_decode_heap_rundown, etw_decode_stack,
    etw_decode_heap_snapshot;
/* processor_trace.c */
payload_decoder etw_decode_pt;
/* switches.c */
payload_decoder etw_decode_context_switch, etw_decode_compact_switches;
/* wake_sources.c */
payload_decoder etw_decode_dpc, etw_decode_isr, etw_decode_framework_call, etw_decode_ipi_send,
    etw_decode_ipi_receipt, etw_decode_ready_thread, etw_decode_timer_expiry, etw_decode_clock_tick;
/* system.c */
payload_decoder etw_decode_process, etw_decode_thread, etw_decode_thread_name, etw_decode_image,
    etw_decode_cpu_model, etw_decode_cpu_numbers, etw_decode_cpu_groups, etw_decode_processor_id;
/* requests.c */
payload_decoder etw_decode_processor_state, etw_decode_domain_state, etw_decode_qos_selection,
    etw_decode_classic_perf_state, etw_decode_domain_members, etw_decode_processor_performance,
    etw_decode_autonomy;
/* delivery.c */
payload_decoder etw_decode_delivered, etw_decode_utility, etw_decode_cap, etw_decode_long_cap,
    etw_decode_thermal_constraint, etw_decode_parking, etw_decode_park_node,
    etw_decode_park_statistics;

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
