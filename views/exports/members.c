#include "views/exports/members.h"

#include "decode/hwp/measure.h"
#include "decode/support/text.h"
#include "views/model/hwp/hwp.h"
#include "views/model/power/power.h"
#include "views/model/running/running.h"
#include "views/model/running/stacks.h"
#include "views/reports/writer.h"
#include "views/text/wake_words.h"

#include <inttypes.h>

#define PHRASES_LIMIT_BYTES (4 * MIB)

/* The fields that are not plain numbers, by how their names end. */
static const struct {
    const char *ending;
    enum member_style style;
} styles[] = {
    {".address", AS_HEX},
    {".base", AS_HEX},
    {"measure.value", AS_NUMBER},
    {".value", AS_HEX},
    {".raw", AS_HEX},
    {".offset", AS_HEX},
    {"selection.state", AS_NUMBER},
    {"coordinated.state", AS_NUMBER},
    {".state", AS_STATE},
    {".old_state", AS_STATE},
    {"idle_enter.failed", IF_NOT_ZERO},
    {"idle_enter.predicted", IF_NOT_ZERO},
    {"idle_enter.wake_reason", IF_NOT_ZERO},
    {"idle_enter.properties", IF_NOT_ZERO},
    {"idle_enter.expected_ns", IF_NOT_ZERO},
    {"idle_exit.failed", IF_NOT_ZERO},
    {"idle_exit.status", IF_NOT_ZERO},
    {"idle_exit.next_tid", IF_NOT_ZERO},
    {"idle_exit.timer_period_us", IF_NOT_ZERO},
    {".os_build", IF_NOT_ZERO},
    {".start_unix_ns", IF_NOT_ZERO},
    {".power_mw", IF_NOT_ZERO},
    {".is_low_power", IF_NOT_ZERO},
    {".off_by_default", LESS_ONE},
    {"idle_exit.last_state", LESS_ONE},
    {"place.core", LESS_ONE},
    {"place.cache", LESS_ONE},
    {"place.node", LESS_ONE},
    {"place.package", LESS_ONE},
    {"request.qos_class", LESS_ONE},
    {"request.min_percent", LESS_ONE},
    {"request.max_percent", LESS_ONE},
    {"request.desired_percent", LESS_ONE},
    {"request.epp_percent", LESS_ONE},
    {"request.window_us", LESS_ONE},
    {"utility.delivered_percent", LESS_ONE},
    {"battery.energy_mwh", LESS_ONE},
    {"battery.charge_permille", LESS_ONE},
    {"suspension.hardware_ns", LESS_ONE},
    {"zone.package", LESS_ONE},
    {"zone.kind", AS_NAMES},
    {"battery.status", AS_NAMES},
    {"watts_basis.basis", AS_NAMES},
    {"request.encoding", AS_NAMES},
    {"measure.measure", AS_NAMES},
    {"cpu_state.activity", AS_NAMES},
    {"idle_exit.waker", AS_NAMES},
    {"interrupt.routine", AS_NAMES},
    {"run.thread", AS_NAMES},
    {"usage.thread", AS_NAMES},
    {"thread_stack.thread", AS_NAMES},
    {"stack_count.id", AS_NAMES},
    {"waker.woken", IF_NOT_ZERO},
    {"run.woke", IF_NOT_ZERO},
    {"run.is_unknown", IF_NOT_ZERO},
};

static enum member_style style_of(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(styles); i++)
        if (strlen(name) >= strlen(styles[i].ending) &&
            strcmp(name + strlen(name) - strlen(styles[i].ending), styles[i].ending) == 0)
            return styles[i].style;
    return AS_NUMBER;
}

/* "idle_exit.state" is "state". A name that every line has already gets its owner's before it. */
static void name_member(struct member *member, const char *name)
{
    const char *last = strrchr(name, '.') + 1;
    if (strcmp(last, "kind") == 0 || strcmp(last, "cpu") == 0 || strcmp(last, "time_ns") == 0)
        text_append(member->lead, sizeof member->lead, ",\"%.*s_%s\":", (int)strcspn(name, "."),
                    name, last);
    else
        text_append(member->lead, sizeof member->lead, ",\"%s\":", last);
    member->lead_length = strlen(member->lead);
}

void members_prepare(struct exporter *exporter)
{
    for (unsigned kind = 0; kind < STORED_KIND_LIMIT; kind++) {
        struct member *member = exporter->members[kind];
        for (const struct field *field = schema_of(kind)->fields; field->mask; field++, member++) {
            *member = (struct member){.field = field, .style = style_of(field->name)};
            name_member(member, field->name);
        }
    }
}

void members_put_decimal(struct bytes *out, uint64_t value)
{
    enum { DIGITS = 20 };
    char text[2 * DIGITS] = {0}, *start = text + DIGITS;
    for (; value >= 100; value /= 100) {
        unsigned pair = (unsigned)(value % 100);
        *--start = (char)('0' + pair % 10);
        *--start = (char)('0' + pair / 10);
    }
    *--start = (char)('0' + value % 10);
    if (value >= 10)
        *--start = (char)('0' + value / 10);
    put_run(out, start, DIGITS); /* a copy of a fixed size takes no call */
    out->count -= (size_t)(start - text);
}

void members_put_name(struct bytes *out, const char *key, const char *text)
{
    if (!text || !text[0])
        return;
    bytes_printf(out, ",\"%s\":", key);
    writer_put_json_string(out, text);
}

static void put_thread(struct bytes *out, const struct waker_row *row)
{
    members_put_name(out, "process", row->process);
    if (row->pid)
        bytes_printf(out, ",\"pid\":%" PRIu32, row->pid);
    members_put_name(out, "thread", row->thread);
    if (row->tid)
        bytes_printf(out, ",\"tid\":%" PRIu32, row->tid);
}

static void compose_thread(const struct model *model, uint32_t number, struct bytes *out)
{
    struct waker_row row = waker_named(model, number);
    put_thread(out, &row);
    if (row.is_others)
        PUT_LITERAL(out, ",\"others\":true");
}

static void compose_stack(struct model *model, uint32_t id, struct bytes *out)
{
    struct event key = event_make(FACT_THREAD_STACK, 0, 0);
    key.thread_stack.id = id;
    const struct fact *fact = fact_find(&model->facts, &key);
    struct call_stack calls;
    struct code_name name;
    bytes_printf(out, ",\"id\":%" PRIu32, id);
    if ((id & ID_KIND_MASK) < OCCASION_COUNT)
        members_put_name(out, "type", running_occasion_name(id & ID_KIND_MASK));
    compose_thread(model, fact ? fact->event.thread_stack.thread : THREAD_OTHERS, out);
    running_stack_read(model, id, &calls);
    PUT_LITERAL(out, ",\"frames\":[");
    if (calls.depth == 0)
        writer_put_json_string(out, calls.stand_in);
    for (size_t i = 0; i < calls.depth; i++) {
        call_stack_frame(&calls, i, &name);
        bytes_printf(out, "%s", i > 0 ? "," : "");
        writer_put_json_string(out, name.text);
    }
    PUT_LITERAL(out, "]");
}

static void compose_waker(const struct model *model, uint32_t id, struct bytes *out)
{
    struct waker_row row = waker_named(model, id);
    members_put_name(out, "cause", waker_cause_name(row.cause));
    put_thread(out, &row);
    members_put_name(out, "woken_process", row.woken.process);
    if (row.woken.pid)
        bytes_printf(out, ",\"woken_pid\":%" PRIu32, row.woken.pid);
    members_put_name(out, "woken_thread", row.woken.thread);
    if (row.woken.tid)
        bytes_printf(out, ",\"woken_tid\":%" PRIu32, row.woken.tid);
    members_put_name(out, "module", row.routine.module);
    members_put_name(out, "function", row.routine.function);
    members_put_name(out, "line", row.routine.line);
    bytes_printf(out, "%s", row.routine.is_profiler ? ",\"profiler\":true" : "");
}

static void compose(struct model *model, enum phrase_kind phrase, uint32_t id, struct bytes *out)
{
    if (phrase == PHRASE_WAKER) {
        compose_waker(model, id, out);
    } else if (phrase == PHRASE_THREAD) {
        compose_thread(model, id, out);
    } else if (phrase == PHRASE_SOURCE) {
        struct waker_row row = waker_named(model, id);
        writer_put_json_string(out, wake_words_source(&row).text);
    } else if (phrase == PHRASE_STACK) {
        compose_stack(model, id, out);
    } else if (phrase == PHRASE_ACTIVITY) {
        const struct processor *processor = machine_cpu(model_machine(model), id >> 8);
        unsigned activity = id & 0xff, state = activity - ACTIVITY_STATE;
        if (activity < ACTIVITY_STATE || (processor && state < processor->state_count))
            writer_put_json_string(out, machine_activity_name(processor, activity));
        else
            bytes_printf(out, "\"#%u\"", state);
    } else {
        struct routine_name name = routine_named(model, id);
        const char *kind = routine_kind_name(name.kind);
        if (phrase == PHRASE_MODULE) {
            writer_put_json_string(out, name.module[0] ? name.module : kind);
            return;
        }
        members_put_name(out, "type", kind);
        members_put_name(out, "module", name.module);
        members_put_name(out, "function", name.function);
        members_put_name(out, "line", name.line);
        bytes_printf(out, "%s", name.is_profiler ? ",\"profiler\":true" : "");
    }
}

void members_put_phrase(struct exporter *exporter, enum phrase_kind phrase, uint32_t id)
{
    struct bytes *phrases = &exporter->phrases, *out = &exporter->out;
    uint64_t key = (uint64_t)phrase << 32 | id;
    uint32_t place = id_map_get(&exporter->phrase_places, key);
    if (place) {
        put_run(out, phrases->items + place, load_u32(phrases->items + place - 4));
        return;
    }
    if (phrases->count > PHRASES_LIMIT_BYTES)
        members_forget_phrases(exporter);
    size_t start = out->count;
    compose(exporter->model, phrase, id, out);
    bytes_put_integer(phrases, out->count - start, 4);
    id_map_put(&exporter->phrase_places, key, (uint32_t)phrases->count);
    bytes_put(phrases, out->items + start, out->count - start);
}

void members_forget_phrases(struct exporter *exporter)
{
    id_map_free(&exporter->phrase_places);
    exporter->phrase_places = (struct id_map){0};
    exporter->phrases.count = 0;
}

/* Otherwise a run of no thread says only that the CPU is watched. */
static bool shows_idle_thread(const struct model *model)
{
    const struct fact *running = fact_single(&model->facts, FACT_RUNNING, 0);
    return running && running->event.running.basis == BASIS_CONTEXT_SWITCHES &&
           !model_is_filtered(model);
}

static void put_names(struct exporter *exporter, const struct member *member,
                      const struct event *event, uint32_t id)
{
    if (event->kind == EVENT_CPU_STATE) {
        put_run(&exporter->out, member->lead, member->lead_length);
        members_put_phrase(exporter, PHRASE_ACTIVITY, (uint32_t)event->cpu << 8 | id);
    } else if (event->kind == EVENT_INTERRUPT) {
        members_put_phrase(exporter, PHRASE_ROUTINE, id);
    } else if (event->kind == EVENT_STACK_COUNT) {
        members_put_phrase(exporter, PHRASE_STACK, id);
    } else if (event->kind == EVENT_RUN && id == 0 && !event->run.is_unknown) {
        if (shows_idle_thread(exporter->model))
            PUT_LITERAL(&exporter->out, ",\"idle\":true");
    } else if (kind_is(event->kind, KIND_RUNNING) || event->kind == FACT_THREAD_STACK) {
        members_put_phrase(exporter, PHRASE_THREAD, id);
    } else if (event->kind == EVENT_MEASURE) {
        members_put_name(&exporter->out, "measure", measure_row(id)->key);
    } else if (event->kind == EVENT_BATTERY) {
        members_put_name(&exporter->out, "status", power_battery_status_name(id));
    } else if (event->kind == FACT_ZONE) {
        members_put_name(&exporter->out, "zone_kind", power_zone_kind_name(id));
    } else if (event->kind == FACT_WATTS_BASIS) {
        members_put_name(&exporter->out, "basis", power_basis_name(id));
    } else if (event->kind != EVENT_IDLE_EXIT) {
        members_put_name(&exporter->out, "encoding", hwp_encoding_name(id));
    } else if (id != 0) {
        members_put_phrase(exporter, PHRASE_WAKER, id);
    }
}

static bool is_not_known(const struct event *event, const struct member *member, uint64_t value)
{
    if (event->kind == EVENT_MEASURE)
        return value == MEASURE_WITHDRAWN;
    if (member->style == AS_HEX)
        return (event->kind == EVENT_HWP_REQUEST || event->kind == EVENT_HWP_DOMAIN_REQUEST) &&
               !(event->request.flags & HWP_HAS_RAW);
    return member->style == AS_STATE ? value == STATE_NONE
                                     : member->field->is_length && value >= (uint64_t)TIME_LIMIT_NS;
}

/* Samples cannot tell a thread's wake-ups, and a span that was only watched has no totals. */
static void put_usage(struct exporter *exporter, const struct event *event)
{
    const struct fact *running = fact_single(&exporter->model->facts, FACT_RUNNING, 0);
    struct bytes *out = &exporter->out;
    members_put_phrase(exporter, PHRASE_THREAD, event->usage.thread);
    PUT_LITERAL(out, ",\"span_ns\":");
    members_put_decimal(out, (uint64_t)event->usage.span_ns);
    if (event->usage.thread == 0)
        return;
    PUT_LITERAL(out, ",\"cpu_ns\":");
    members_put_decimal(out, (uint64_t)event->usage.cpu_ns);
    if (!running || !running->event.running.counts_wakeups)
        return;
    if (event->usage.wakeups == 0) {
        struct waker_row named = waker_named(exporter->model, event->usage.thread);
        if (running_is_unread(&named))
            return;
    }
    PUT_LITERAL(out, ",\"wakeups\":");
    members_put_decimal(out, event->usage.wakeups);
}

void members_put(struct exporter *exporter, const struct event *event)
{
    struct bytes *out = &exporter->out;
    if (event->kind == EVENT_USAGE) {
        put_usage(exporter, event);
        return;
    }
    for (const struct member *member = exporter->members[event->kind]; member->field; member++) {
        uint64_t value = field_value(event, member->field);
        enum member_style style = member->style;
        if (value == 0 && (style == IF_NOT_ZERO || style == LESS_ONE))
            continue;
        if (style == AS_NAMES) {
            put_names(exporter, member, event, (uint32_t)value);
            continue;
        }
        put_run(out, member->lead, sizeof member->lead);
        out->count -= sizeof member->lead - member->lead_length;
        if (is_not_known(event, member, value))
            PUT_LITERAL(out, "null");
        else if (style == AS_HEX)
            bytes_printf(out, "\"0x%" PRIx64 "\"", value);
        else
            members_put_decimal(out, value - (style == LESS_ONE));
    }
}
