#include "views/model/machine.h"

#include "decode/support/text.h"

#include <stdio.h>

/* Capacities this close to the highest are favoured cores of one kind, not another kind. */
#define SAME_CLASS_RATIO 0.85

bool machine_depends_on(enum event_kind kind)
{
    return kind == FACT_CPU || kind == FACT_CPU_NUMBER || kind == FACT_CPU_CLASS ||
           kind == FACT_IDLE_STATE || kind == FACT_FIRMWARE_STATE || kind == FACT_ACCOUNT ||
           kind == FACT_MARK || kind == FACT_SUSPENSION;
}

/* Fills `found` with the CPU's facts of a kind whose key is a state's index. */
static unsigned find_per_state(const struct fact_table *facts, enum event_kind kind, unsigned cpu,
                               const struct fact *found[STATE_LIMIT])
{
    struct event key = event_make(kind, cpu, 0);
    unsigned count = 0;
    for (uint8_t i = 0; i < STATE_LIMIT; i++) {
        key.state.index = i;
        found[i] = fact_find(facts, &key);
        count = found[i] ? i + 1u : count;
    }
    return count;
}

static void build_states(struct processor *processor, const struct fact_table *facts,
                         unsigned seen_count)
{
    const struct fact *os[STATE_LIMIT], *firmware[STATE_LIMIT], *accounts[STATE_LIMIT];
    unsigned cpu = (unsigned)processor->cpu;
    unsigned os_count = find_per_state(facts, FACT_IDLE_STATE, cpu, os);
    unsigned firmware_count = find_per_state(facts, FACT_FIRMWARE_STATE, cpu, firmware);
    unsigned account_count = find_per_state(facts, FACT_ACCOUNT, cpu, accounts);
    /* Windows may add to the firmware's ACPI states or drop some; positions then say nothing. */
    if (os_count > 0 && firmware_count != os_count && firmware[0] &&
        firmware[0]->event.firmware.type)
        firmware_count = 0;
    bool types_are_c_states = os[0] && os[0]->event.state.type > 0;

    processor->state_count = MAX(MAX(os_count, firmware_count), MAX(account_count, seen_count));
    processor->states = array_allocate(processor->state_count, sizeof *processor->states);
    for (unsigned i = 0; i < processor->state_count; i++) {
        struct idle_state *state = &processor->states[i];
        unsigned type = 0;
        state->latency_ns = state->break_even_ns = TIME_LIMIT_NS;
        if (i < firmware_count && firmware[i]) {
            type = firmware[i]->event.firmware.type;
            state->power_mw = firmware[i]->event.firmware.power_mw;
            state->latency_ns = firmware[i]->event.firmware.latency_ns;
        }
        if (os[i]) {
            type = type == 0 && types_are_c_states ? os[i]->event.state.type : type;
            state->latency_ns = os[i]->event.state.latency_ns;
            state->break_even_ns = os[i]->event.state.break_even_ns;
            state->can_be_disabled = os[i]->event.state.off_by_default > 0;
            state->is_off_by_default = os[i]->event.state.off_by_default > 1;
            state->polls = text_equal_ignoring_case(os[i]->text, "poll");
        }
        state->is_named = type != 0 || (os[i] && os[i]->text[0]);
        if (os[i] && os[i]->text[0])
            text_copy(state->name, sizeof state->name, os[i]->text);
        else
            snprintf(state->name, sizeof state->name, type ? "C%u" : "#%u", type ? type : i);
    }
}

static void label_classes(struct machine *machine, const struct fact_table *facts)
{
    uint32_t lowest = UINT32_MAX, highest = 0;
    ARRAY_EACH (processor, &machine->cpus) {
        const struct fact *class = fact_single(facts, FACT_CPU_CLASS, (unsigned)processor->cpu);
        lowest = class ? MIN(lowest, class->event.cpu_class.rank) : lowest;
        highest = class ? MAX(highest, class->event.cpu_class.rank) : highest;
    }
    double fast = highest * SAME_CLASS_RATIO;
    bool has_middle = false;
    for (int pass = 0; pass < 2 && lowest < fast; pass++) {
        ARRAY_EACH (processor, &machine->cpus) {
            const struct fact *class = fact_single(facts, FACT_CPU_CLASS, (unsigned)processor->cpu);
            if (!class)
                continue;
            uint32_t rank = class->event.cpu_class.rank;
            bool is_lowest = rank * SAME_CLASS_RATIO <= lowest;
            has_middle |= rank < fast && !is_lowest;
            bool is_low_power = class->event.cpu_class.is_low_power || (has_middle && is_lowest);
            processor->core_class = (char)(rank >= fast ? 'P' : is_low_power ? 'L' : 'E');
        }
    }
}

void machine_build(struct machine *machine, const struct fact_table *facts,
                   const uint8_t states_seen[LANE_LIMIT])
{
    bool described[LANE_LIMIT] = {0};
    static _Atomic uint64_t builds;
    machine_free(machine);
    machine->version = ++builds;
    ARRAY_EACH (fact, &facts->all) {
        described[fact->event.cpu] |= fact->event.kind == FACT_CPU;
        if (fact->event.kind == FACT_MARK && !fact->event.ended) {
            size_t at = ARRAY_POSITION(&machine->marks_ns, fact->event.mark.at_ns);
            *ARRAY_INSERT(&machine->marks_ns, at) = fact->event.mark.at_ns;
        } else if (fact->event.kind == FACT_SUSPENSION) {
            int64_t from_ns = fact->event.suspension.at_ns;
            size_t at = ARRAY_POSITION(&machine->suspensions, from_ns);
            *ARRAY_INSERT(&machine->suspensions, at) =
                (struct span){from_ns, from_ns + fact->event.suspension.length_ns};
        }
    }
    int64_t slept_ns = 0;
    ARRAY_EACH (suspension, &machine->suspensions) {
        *ARRAY_PUSH(&machine->slept_before_ns) = slept_ns;
        slept_ns = MIN(slept_ns + span_length_ns(*suspension), TIME_LIMIT_NS);
    }
    for (unsigned cpu = 0; cpu < CPU_LIMIT; cpu++) {
        if (!described[cpu] && !states_seen[cpu])
            continue;
        const struct fact *place = fact_single(facts, FACT_CPU, cpu);
        const struct fact *number = fact_single(facts, FACT_CPU_NUMBER, cpu);
        struct processor *processor = ARRAY_PUSH(&machine->cpus);
        *processor = (struct processor){.cpu = cpu,
                                        .place = place ? place->event.place : (struct cpu_place){0},
                                        .group = number ? number->event.number.group + 1u : 0};
        build_states(processor, facts, MAX(states_seen[cpu], 1u) - 1);
        machine->state_count = MAX(machine->state_count, processor->state_count);
    }
    label_classes(machine, facts);
    machine->platform.cpu = CPU_PLATFORM;
    build_states(&machine->platform, facts, MAX(states_seen[CPU_PLATFORM], 1u) - 1);
}

void machine_free(struct machine *machine)
{
    ARRAY_EACH (processor, &machine->cpus)
        free(processor->states);
    free(machine->platform.states);
    ARRAY_FREE(&machine->cpus);
    ARRAY_FREE(&machine->marks_ns);
    ARRAY_FREE(&machine->suspensions);
    ARRAY_FREE(&machine->slept_before_ns);
    machine->platform = (struct processor){0};
    machine->state_count = 0;
}

const struct processor *machine_cpu(const struct machine *machine, unsigned cpu)
{
    if (cpu == CPU_PLATFORM)
        return &machine->platform;
    if (cpu == CPU_ALL) {
        ARRAY_EACH (processor, &machine->cpus)
            if (processor->state_count == machine->state_count)
                return processor;
    }
    size_t at = ARRAY_POSITION(&machine->cpus, cpu);
    bool found = at < machine->cpus.count && machine->cpus.items[at].cpu == cpu;
    return found ? &machine->cpus.items[at] : NULL;
}

struct suspensions machine_suspensions(const struct machine *machine, struct span span)
{
    size_t first = ARRAY_POSITION(&machine->suspensions, span.from_ns);
    size_t end = ARRAY_POSITION(&machine->suspensions, MAX(span.to_ns, span.from_ns));
    first -= first > 0 && machine->suspensions.items[first - 1].to_ns > span.from_ns;
    return (struct suspensions){end > first ? machine->suspensions.items + first : NULL,
                                end - first};
}

static int64_t slept_until_ns(const struct machine *machine, int64_t time_ns)
{
    size_t count = ARRAY_POSITION(&machine->suspensions, time_ns);
    if (count == 0)
        return 0;
    struct span last = machine->suspensions.items[count - 1];
    return machine->slept_before_ns.items[count - 1] + MIN(last.to_ns, time_ns) - last.from_ns;
}

int64_t machine_suspended_ns(const struct machine *machine, struct span span)
{
    int64_t slept_ns = slept_until_ns(machine, span.to_ns) - slept_until_ns(machine, span.from_ns);
    return CLAMP(slept_ns, 0, span_length_ns(span));
}

const char *machine_activity_name(const struct processor *processor, unsigned activity)
{
    static const char *const plain[ACTIVITY_STATE] = {
        [ACTIVITY_BUSY] = "busy",
        [ACTIVITY_UNKNOWN] = "unknown",
        [ACTIVITY_OFFLINE] = "offline",
        [ACTIVITY_IDLE] = "idle",
    };
    if (activity < ACTIVITY_STATE)
        return plain[activity];
    unsigned index = activity - ACTIVITY_STATE;
    return processor && index < processor->state_count ? processor->states[index].name : "idle";
}

const char *machine_activity_name_in(const struct machine *machine,
                                     const struct processor *processor, unsigned activity,
                                     struct span span)
{
    return activity == ACTIVITY_OFFLINE && machine_suspended_ns(machine, span) > 0
               ? "suspended"
               : machine_activity_name(processor, activity);
}
