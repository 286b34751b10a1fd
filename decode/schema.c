#include "decode/schema.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "a field's place assumes it");

#define OFFSET_OF(member) (offsetof(struct event, member) - offsetof(struct event, words))
#define MASK_OF(member) (UINT64_MAX >> (64 - 8 * sizeof(((struct event *)0)->member)))
/* clang-format off */
#define FIELD(member, is_length) \
    {OFFSET_OF(member) / 8, OFFSET_OF(member) % 8 * 8, is_length, MASK_OF(member), #member}
#define NUMBER(member) FIELD(member, false)
#define LENGTH(member) FIELD(member, true)
#define REQUEST_FIELDS NUMBER(request.raw), NUMBER(request.encoding), NUMBER(request.flags), \
    NUMBER(request.qos_class), NUMBER(request.min_percent), NUMBER(request.max_percent), \
    NUMBER(request.desired_percent), NUMBER(request.epp_percent), NUMBER(request.window_us), \
    NUMBER(request.domain)
#define IDLE_DETAIL (KIND_STORED | KIND_ABOUT_IDLE)
#define CHAIN_LINK (IDLE_DETAIL | KIND_MOVES_LANE | KIND_IN_CHAIN)
#define CPU_FACT (KIND_FACT | KIND_OF_ONE_CPU)

/* New fields go at the end of a list: an older reader steps over them. */
const struct schema event_schemas[UINT8_MAX + 1] = {
    [EVENT_CPU_STATE] = {"cpu_state", CHAIN_LINK | KIND_SETS_ACTIVITY | KIND_MOVES_RUN, .fields = {
        NUMBER(cpu_state.activity)}},
    [EVENT_IDLE_ENTER] = {"idle_enter", CHAIN_LINK | KIND_SETS_ACTIVITY, .fields = {
        NUMBER(idle_enter.state), NUMBER(idle_enter.failed), NUMBER(idle_enter.predicted),
        NUMBER(idle_enter.wake_reason), NUMBER(idle_enter.properties),
        LENGTH(idle_enter.expected_ns)}},
    [EVENT_IDLE_EXIT] = {"idle_exit", CHAIN_LINK | KIND_SETS_ACTIVITY, .fields = {
        NUMBER(idle_exit.state), NUMBER(idle_exit.failed), NUMBER(idle_exit.status),
        NUMBER(idle_exit.next_tid), NUMBER(idle_exit.last_state), NUMBER(idle_exit.waker),
        NUMBER(idle_exit.timer_period_us)}},
    [EVENT_LOSS] = {"loss", CHAIN_LINK | KIND_BEARS_ON_WALKS, .fields = {NUMBER(loss.cause)}},
    [EVENT_IDLE_SAMPLE] = {"idle_sample", CHAIN_LINK, .fields = {
        NUMBER(sample.state), LENGTH(sample.span_ns), LENGTH(sample.idle_ns),
        NUMBER(sample.counted), NUMBER(sample.periods)}},
    [EVENT_IDLE_TARGET] = {"idle_target", IDLE_DETAIL | KIND_MOVES_LANE, .fields = {
        NUMBER(target.state), NUMBER(target.old_state)}},
    [EVENT_IDLE_SELECTION] = {"idle_selection", IDLE_DETAIL, .fields = {
        NUMBER(selection.state), NUMBER(selection.platform)}},
    [EVENT_IDLE_VETO] = {"idle_veto", IDLE_DETAIL, .fields = {
        NUMBER(veto.reason), NUMBER(veto.platform)}},
    [EVENT_COORDINATED_IDLE] = {"coordinated_idle", IDLE_DETAIL, .fields = {
        NUMBER(coordinated.state), NUMBER(coordinated.entering)}},
    [EVENT_EXIT_LATENCY] = {"exit_latency", IDLE_DETAIL, .fields = {
        NUMBER(exit_latency.valid), NUMBER(exit_latency.platform_state),
        NUMBER(exit_latency.processor_state), LENGTH(exit_latency.return_ns),
        LENGTH(exit_latency.total_ns)}},
    [EVENT_DEEP_IDLE] = {"deep_idle", IDLE_DETAIL, .fields = {NUMBER(deep_idle.entering)}},
    [EVENT_DEEP_IDLE_FIELD] = {"deep_idle_field", IDLE_DETAIL, .fields = {
        NUMBER(deep_idle.entering), NUMBER(deep_idle.field), NUMBER(deep_idle.value)}},
    [EVENT_INTERRUPT] = {"interrupt", KIND_STORED, .fields = {
        NUMBER(interrupt.routine), LENGTH(interrupt.length_ns)}},
    [EVENT_SILENCE] = {"silence", KIND_STORED, .fields = {
        LENGTH(silence.length_ns), NUMBER(silence.is_over)}},
    [EVENT_HWP_REQUEST] = {"request", KIND_STORED | KIND_HWP | KIND_LASTS, .fields = {
        REQUEST_FIELDS}},
    [EVENT_HWP_DOMAIN_REQUEST] = {"domain_request", KIND_STORED | KIND_HWP | KIND_LASTS, .fields = {
        REQUEST_FIELDS}},
    [EVENT_MEASURE] = {"measure", KIND_STORED | KIND_HWP | KIND_LASTS, .fields = {
        NUMBER(measure.measure), NUMBER(measure.value)}},
    [EVENT_UTILITY] = {"utility", KIND_STORED | KIND_HWP, .fields = {
        NUMBER(utility.busy), NUMBER(utility.idle), NUMBER(utility.delivered_percent),
        NUMBER(utility.span_us)}},
    [EVENT_CONCURRENCY] = {"concurrency", KIND_STORED | KIND_HWP, .fields = {
        NUMBER(concurrency.busy_cores), NUMBER(concurrency.ticks)}},
    [EVENT_MEMORY_SAMPLE] = {"reading", KIND_STORED, .fields = {
        NUMBER(memory_sample.target), LENGTH(memory_sample.taken_ns),
        NUMBER(memory_sample.complete), NUMBER(memory_sample.allocated_bytes),
        NUMBER(memory_sample.cost_permille), NUMBER(memory_sample.tells_shared)}},
    [EVENT_MEMORY_VALUE] = {"level", KIND_STORED, .fields = {
        NUMBER(memory_value.id), NUMBER(memory_value.bytes),
        NUMBER(memory_value.allocations), NUMBER(memory_value.blocks)}},
    [EVENT_GAUGE] = {"gauge", KIND_STORED | KIND_LASTS, .fields = {
        NUMBER(gauge.gauge), NUMBER(gauge.steps), NUMBER(gauge.id)}},
    [EVENT_RUN] = {"run", KIND_STORED | KIND_LASTS | KIND_RUNNING, .fields = {
        NUMBER(run.thread), NUMBER(run.woke), NUMBER(run.is_unknown)}},
    [EVENT_USAGE] = {"usage", KIND_STORED | KIND_RUNNING | KIND_SPREAD, .fields = {
        NUMBER(usage.thread), LENGTH(usage.span_ns), LENGTH(usage.cpu_ns), NUMBER(usage.wakeups)}},
    [EVENT_BUSY_PART] = {"busy_part", KIND_STORED | KIND_RUNNING | KIND_SPREAD, .fields = {
        NUMBER(usage.thread), LENGTH(usage.span_ns), LENGTH(usage.cpu_ns)}},
    [EVENT_STACK_COUNT] = {"stack_count", KIND_STORED | KIND_RUNNING | KIND_SPREAD, .fields = {
        NUMBER(stack_count.id), NUMBER(stack_count.count), NUMBER(stack_count.samples),
        LENGTH(stack_count.span_ns)}},
    [EVENT_GAUGE_MEAN] = {"gauge_mean", KIND_STORED | KIND_SPREAD, .fields = {
        NUMBER(gauge.gauge), NUMBER(gauge.steps), NUMBER(gauge.id), LENGTH(gauge.span_ns),
        LENGTH(gauge.weight_ns)}},
    [EVENT_BATTERY] = {"battery", KIND_STORED | KIND_LASTS, .fields = {
        NUMBER(battery.status), NUMBER(battery.energy_mwh), NUMBER(battery.charge_permille)}},

    [FACT_CAPTURE] = {"capture", KIND_FACT, .fields = {
        NUMBER(capture.system), NUMBER(capture.os_build), NUMBER(capture.start_unix_ns)}},
    [FACT_BASIS] = {"basis", KIND_FACT, .fields = {NUMBER(basis.basis)}},
    [FACT_COUNTS] = {"counts", KIND_FACT, .fields = {
        NUMBER(counts.lost), NUMBER(counts.undecoded), NUMBER(counts.late)}},
    [FACT_NOTE] = {"note", KIND_FACT, .key_fields = 1, .fields = {NUMBER(note.topic)}},
    [FACT_CPU] = {"cpu", CPU_FACT, .fields = {
        NUMBER(place.core), NUMBER(place.cache), NUMBER(place.node), NUMBER(place.package)}},
    [FACT_CPU_NUMBER] = {"cpu_number", CPU_FACT, .fields = {
        NUMBER(number.group), NUMBER(number.number)}},
    [FACT_CPU_CLASS] = {"cpu_class", CPU_FACT, .fields = {
        NUMBER(cpu_class.rank), NUMBER(cpu_class.is_low_power)}},
    [FACT_CPU_MODEL] = {"cpu_model", .traits = KIND_FACT},
    [FACT_IDLE_DRIVER] = {"idle_driver", .traits = KIND_FACT},
    [FACT_IDLE_STATE] = {"idle_state", CPU_FACT, .key_fields = 1, .fields = {
        NUMBER(state.index), NUMBER(state.type), LENGTH(state.latency_ns),
        LENGTH(state.break_even_ns), NUMBER(state.off_by_default)}},
    [FACT_FIRMWARE_STATE] = {"firmware_state", CPU_FACT, .key_fields = 1, .fields = {
        NUMBER(firmware.index), NUMBER(firmware.type), NUMBER(firmware.power_mw),
        LENGTH(firmware.latency_ns)}},
    [FACT_BUCKET_LIMIT] = {"bucket_limit", KIND_FACT, .key_fields = 1, .fields = {
        NUMBER(bucket.index), NUMBER(bucket.count), LENGTH(bucket.limit_ns)}},
    [FACT_VETO_NAME] = {"veto_name", KIND_FACT, .key_fields = 1, .fields = {NUMBER(veto.reason)}},
    [FACT_ACCOUNT] = {"account", CPU_FACT, .key_fields = 1, .fields = {
        NUMBER(account.state), NUMBER(account.transitions), NUMBER(account.failed),
        NUMBER(account.beyond), LENGTH(account.total_ns)}},
    [FACT_ACCOUNT_BUCKET] = {"account_bucket", CPU_FACT, .key_fields = 2, .fields = {
        NUMBER(account_bucket.state), NUMBER(account_bucket.bucket), NUMBER(account_bucket.count),
        LENGTH(account_bucket.total_ns)}},
    [FACT_DEEP_IDLE_NAME] = {"deep_idle_name", KIND_FACT, .key_fields = 2, .fields = {
        NUMBER(deep_idle.entering), NUMBER(deep_idle.field)}},
    [FACT_PROCESS] = {"process", KIND_FACT, .key_fields = 1, .has_lifetime = true, .fields = {
        NUMBER(process.pid), NUMBER(process.parent_pid)}},
    [FACT_THREAD] = {"thread", KIND_FACT, .key_fields = 1, .has_lifetime = true, .fields = {
        NUMBER(thread.tid), NUMBER(thread.pid)}},
    [FACT_IMAGE] = {"image", KIND_FACT, .key_fields = 2, .has_lifetime = true, .fields = {
        NUMBER(image.pid), NUMBER(image.base), NUMBER(image.size)}},
    [FACT_MARK] = {"mark", KIND_FACT, .key_fields = 1, .fields = {LENGTH(mark.at_ns)}},
    [FACT_DUMP] = {"dump", KIND_FACT, .key_fields = 2, .fields = {
        NUMBER(dump.item), NUMBER(dump.index), NUMBER(dump.value)}},
    [FACT_SYMBOL] = {"symbol", KIND_FACT, .key_fields = 2, .fields = {
        NUMBER(symbol.pid), NUMBER(symbol.address), NUMBER(symbol.offset), NUMBER(symbol.line)}},
    [FACT_WAKER] = {"waker", KIND_FACT, .key_fields = 1, .has_lifetime = true, .fields = {
        NUMBER(waker.id), NUMBER(waker.tid), NUMBER(waker.pid), NUMBER(waker.routine),
        NUMBER(waker.woken)}},
    [FACT_ROUTINE] = {"routine", KIND_FACT, .key_fields = 1, .fields = {
        NUMBER(routine.id), NUMBER(routine.address), NUMBER(routine.is_profiler)}},
    [FACT_ROUTINE_NAME] = {"routine_name", KIND_FACT, .key_fields = 2, .fields = {
        NUMBER(routine.kind), NUMBER(routine.address)}},
    [FACT_EVIDENCE] = {"evidence", KIND_FACT, .fields = {NUMBER(evidence.seen)}},
    [FACT_OWN_PROCESS] = {"own_process", KIND_FACT, .fields = {
        NUMBER(own.pid), NUMBER(own.command_pid)}},
    [FACT_HWP] = {"performance", .traits = KIND_FACT},
    [FACT_NOMINAL] = {"nominal", CPU_FACT, .fields = {NUMBER(nominal.mhz)}},
    [FACT_CAPABILITY] = {"capability", CPU_FACT, .fields = {
        NUMBER(capability.lowest), NUMBER(capability.efficient), NUMBER(capability.nominal),
        NUMBER(capability.highest)}},
    [FACT_DOMAIN] = {"domain", CPU_FACT, .fields = {NUMBER(domain.id)}},
    [FACT_CONCURRENCY] = {"concurrency_since_boot", CPU_FACT, .key_fields = 1, .fields = {
        NUMBER(concurrency.busy_cores), NUMBER(concurrency.ticks)}},
    [FACT_LONG_CAP] = {"long_cap", CPU_FACT, .fields = {NUMBER(long_cap.seconds)}},
    [FACT_HEAP_TARGET] = {"heap_target", KIND_FACT, .key_fields = 1, .fields = {
        NUMBER(heap_target.id), NUMBER(heap_target.pid), NUMBER(heap_target.method),
        NUMBER(heap_target.state), NUMBER(heap_target.approximate),
        NUMBER(heap_target.sample_bytes)}},
    [FACT_HEAP_STACK] = {"heap_stack", KIND_FACT, .key_fields = 2, .fields = {
        NUMBER(heap_stack.target), NUMBER(heap_stack.id), NUMBER(heap_stack.symbol_pid),
        NUMBER(heap_stack.kind)}},
    [FACT_SUSPENSION] = {"suspension", KIND_FACT, .key_fields = 1, .fields = {
        LENGTH(suspension.at_ns), LENGTH(suspension.length_ns), LENGTH(suspension.hardware_ns)}},
    [FACT_EPP_VALUES] = {"epp_values", KIND_FACT, .fields = {
        NUMBER(epp.performance), NUMBER(epp.balance_performance), NUMBER(epp.balance_power),
        NUMBER(epp.power)}},
    [FACT_INLINED] = {"inlined", KIND_FACT, .key_fields = 3, .fields = {
        NUMBER(inlined.pid), NUMBER(inlined.address), NUMBER(inlined.depth), NUMBER(inlined.line)}},
    [FACT_MODULE] = {"module", KIND_FACT, .key_fields = 2, .fields = {
        NUMBER(module.pid), NUMBER(module.base), NUMBER(module.size), NUMBER(module.timestamp)}},
    [FACT_RUNNING] = {"running", KIND_FACT, .fields = {
        NUMBER(running.basis), NUMBER(running.counts_wakeups), NUMBER(running.lacks_cpus)}},
    [FACT_THREAD_STACK] = {"thread_stack", KIND_FACT, .key_fields = 1, .fields = {
        NUMBER(thread_stack.id), NUMBER(thread_stack.thread), NUMBER(thread_stack.symbol_pid),
        NUMBER(thread_stack.flaw), NUMBER(thread_stack.callers), NUMBER(thread_stack.has_ip)}},
    [FACT_CALLERS] = {"callers", KIND_FACT, .key_fields = 1, .fields = {
        NUMBER(callers.id), NUMBER(callers.callers)}},
    [FACT_STACK_TARGET] = {"stack_target", KIND_FACT, .key_fields = 2, .fields = {
        NUMBER(stack_target.pid), NUMBER(stack_target.tid), NUMBER(stack_target.state),
        NUMBER(stack_target.cost_permille)}},
    [FACT_PAST_TAKING] = {"past_taking", KIND_FACT, .key_fields = 3, .fields = {
        NUMBER(taking.pid), NUMBER(taking.tid), LENGTH(taking.from_ns), LENGTH(taking.to_ns)}},
    [FACT_ZONE] = {"zone", KIND_FACT, .key_fields = 1, .fields = {
        NUMBER(zone.id), NUMBER(zone.kind), NUMBER(zone.package)}},
    [FACT_WATTS_BASIS] = {"watts_basis", KIND_FACT, .fields = {NUMBER(watts_basis.basis)}},

    [EVENT_SWITCH] = {.traits = KIND_MOVES_RUN | KIND_BEARS_ON_WALKS},
    [EVENT_CPU_SAMPLE] = {.traits = KIND_BEARS_ON_WALKS},
    [EVENT_READY] = {.traits = KIND_BEARS_ON_WALKS},
    [EVENT_WALK] = {.traits = KIND_BEARS_ON_WALKS},
    [EVENT_THREAD_OWNER] = {.traits = KIND_BEARS_ON_WALKS},
    [EVENT_THREAD_END] = {.traits = KIND_BEARS_ON_WALKS},
    [EVENT_RUNNER] = {.traits = KIND_MOVES_RUN},
    [EVENT_THREAD_START] = {.traits = KIND_MOVES_RUN},
    [EVENT_THREAD_NAME] = {.traits = KIND_MOVES_RUN},
    [EVENT_REGISTER] = {.traits = KIND_HWP},
    [EVENT_SETUP] = {.traits = KIND_HWP},
    [EVENT_AUTONOMY] = {.traits = KIND_HWP},
};
/* clang-format on */

void schema_encode_fields(struct bytes *out, const struct event *event)
{
    ARRAY_RESERVE(out, out->count + 1 + (size_t)FIELD_LIMIT * VARINT_LIMIT_BYTES);
    uint8_t *start = out->items + out->count, *at = start + 1, *end = at;
    const struct field *first = schema_of(event->kind)->fields, *after_last = first;
    for (const struct field *field = first; field->mask; field++) {
        uint64_t value = field_value(event, field);
        if (value == 0) {
            *at++ = 0;
        } else {
            end = at = store_varint(at, value);
            after_last = field + 1;
        }
    }
    *start = (uint8_t)(after_last - first);
    out->count += (size_t)(end - start);
}

void schema_decode_fields(struct reader *reader, struct event *event)
{
    const struct field *field = schema_of(event->kind)->fields;
    struct reader bytes = *reader;
    memset(event->words, 0, sizeof event->words);
    for (unsigned left = read_u8(&bytes); left > 0; left--) {
        uint64_t value = read_varint(&bytes);
        value = field->is_length ? MIN(value, (uint64_t)TIME_LIMIT_NS) : value;
        event->words[field->word] |= (value & field->mask) << field->shift;
        field += field->mask != 0;
    }
    *reader = bytes;
}

void schema_mask_fields(struct event *event)
{
    for (const struct field *field = schema_of(event->kind)->fields; field->mask; field++)
        event->words[field->word] |= field->mask << field->shift;
}
