#include "views/text/limit_words.h"

#include "decode/support/text.h"

bool limit_words_is_barred(const struct idle_figures *idle, unsigned activity)
{
    return activity >= ACTIVITY_STATE &&
           (idle_is_most_of(idle, idle->disabled_ns[activity - ACTIVITY_STATE]) ||
            idle_is_most_of(idle, idle->limited_ns[activity - ACTIVITY_STATE]));
}

struct word limit_words_share(const struct idle_figures *idle, unsigned activity)
{
    if (idle->time_ns[activity] > 0 || !limit_words_is_barred(idle, activity))
        return format_percent(idle_activity_percent(idle, activity));
    return format_word(
        idle_is_most_of(idle, idle->disabled_ns[activity - ACTIVITY_STATE]) ? "off" : "limit");
}

struct word limit_words_limit(struct latency_limit limit)
{
    return limit.limit_ns ? format_length(limit.limit_ns) : format_word("0 µs");
}

/* What one kind of setting ruled out on some CPUs. */
struct barring {
    const struct processor *first;
    unsigned states; /* a bit for each */
    size_t cpu_count, asked_count;
    bool is_partial, is_uneven, is_not_default;
};

static struct barring find_barring(struct model *model, const struct figures *figures,
                                   struct cpu_filter cpus, bool by_limit)
{
    const struct machine *machine = model_machine(model);
    struct barring barring = {.asked_count = cpus.count ? cpus.count : machine->cpus.count};
    for (size_t at = 0; at < barring.asked_count; at++) {
        const struct processor *processor =
            cpus.count ? machine_cpu(machine, cpus.items[at]) : &machine->cpus.items[at];
        struct idle_figures idle = {.window_ns = span_length_ns(figures->span)};
        unsigned states = 0;
        idle_read_barred_times(&idle, model, figures, (unsigned)processor->cpu);
        for (unsigned i = 0; i < processor->state_count; i++) {
            int64_t time_ns = by_limit ? idle.limited_ns[i] : idle.disabled_ns[i];
            states |= (unsigned)(time_ns > 0) << i;
            barring.is_partial |= time_ns > 0 && time_ns < idle.window_ns;
            barring.is_not_default |= time_ns > 0 && !processor->states[i].is_off_by_default;
        }
        if (states == 0)
            continue;
        barring.is_uneven |= barring.first && states != barring.states;
        if (!barring.first || processor->state_count > barring.first->state_count)
            barring.first = processor;
        barring.states |= states;
        barring.cpu_count++;
    }
    return barring;
}

/* "C3", "C3, C6" or "C6 to C10". */
static void append_states(const struct barring *barring, char *out, size_t size)
{
    const struct idle_state *states = barring->first->states;
    const char *gap = "";
    for (unsigned first = 0, last = 0; first < barring->first->state_count; first = ++last) {
        if (!(barring->states >> first & 1))
            continue;
        while (barring->states >> (last + 1) & 1)
            last++;
        text_append(out, size, "%s%s", gap, states[first].name);
        if (last > first)
            text_append(out, size, last > first + 1 ? " to %s" : ", %s", states[last].name);
        gap = ", ";
    }
}

static void append_extent(const struct barring *barring, char *out, size_t size)
{
    if (barring->cpu_count == 1 && barring->asked_count > 1)
        text_append(out, size, " on CPU %d", (int)barring->first->cpu);
    else if (barring->is_uneven)
        text_append(out, size, " on some of %zu CPUs", barring->cpu_count);
    else if (barring->cpu_count < barring->asked_count)
        text_append(out, size, " on %zu CPUs", barring->cpu_count);
    if (barring->is_partial)
        text_append(out, size, ", part of the time");
}

static void append_limit(struct latency_limit limit, char *out, size_t size)
{
    text_append(out, size, "a %s limit (%s)", limit_words_limit(limit).text,
                limit.is_own ? "pm_qos_resume_latency_us" : "/dev/cpu_dma_latency");
}

bool limit_words_disabled(struct model *model, const struct figures *figures,
                          struct cpu_filter cpus, char *out, size_t size)
{
    struct barring barring = find_barring(model, figures, cpus, false);
    if (!barring.first)
        return false;
    append_states(&barring, out, size);
    text_append(out, size, " %s disabled%s", barring.states & (barring.states - 1) ? "are" : "is",
                barring.is_not_default ? "" : " by default");
    append_extent(&barring, out, size);
    return true;
}

bool limit_words_latency_limit(struct model *model, const struct figures *figures,
                               struct cpu_filter cpus, char *out, size_t size)
{
    struct barring barring = find_barring(model, figures, cpus, true);
    if (!barring.first)
        return false;
    unsigned cpu = (unsigned)barring.first->cpu;
    if (barring.is_uneven || figures_range(figures, cpu, TALLY_LATENCY_LIMIT).count > 1) {
        text_append(out, size, "latency limits rule out ");
    } else {
        append_limit(idle_latency_limit_of(figures, cpu, TIME_LIMIT_NS), out, size);
        text_append(out, size, " rules out ");
    }
    append_states(&barring, out, size);
    append_extent(&barring, out, size);
    return true;
}

static bool is_same(const struct hindrance *a, const struct hindrance *b)
{
    return strcmp(a->state->name, b->state->name) == 0 && a->is_disabled == b->is_disabled &&
           a->leaves_polling == b->leaves_polling && a->limit.limit_ns == b->limit.limit_ns &&
           a->limit.is_own == b->limit.is_own;
}

/* The CPUs that one thing hinders. */
struct hindered {
    struct hindrance hindrance;
    int first_cpu;
    size_t count;
};

static struct hindered most_hindered(struct model *model, const struct figures *figures)
{
    const struct machine *machine = model_machine(model);
    ARRAY(struct hindered) groups = {0};
    struct hindered most = {0};
    ARRAY_EACH (processor, &machine->cpus) {
        struct hindrance hindrance = idle_hindrance_of(model, figures, processor);
        size_t at = 0;
        if (!hindrance.state)
            continue;
        while (at < groups.count && !is_same(&groups.items[at].hindrance, &hindrance))
            at++;
        if (at == groups.count)
            *ARRAY_PUSH(&groups) = (struct hindered){hindrance, (int)processor->cpu, 0};
        if (++groups.items[at].count > most.count)
            most = groups.items[at];
    }
    ARRAY_FREE(&groups);
    return most;
}

bool limit_words_hindrance(struct model *model, const struct figures *figures, char *out,
                           size_t size)
{
    const struct machine *machine = model_machine(model);
    if (machine->state_count == 1 && machine_cpu(machine, CPU_ALL)->states[0].polls) {
        text_append(out, size, "No CPU sleeps: the kernel was booted to poll while it is idle.");
        return true;
    }
    struct hindered most = most_hindered(model, figures);
    const struct hindrance *why = &most.hindrance;
    if (most.count == 0)
        return false;
    if (most.count == 1)
        text_append(out, size, "CPU %d %s: ", most.first_cpu,
                    why->leaves_polling ? "mostly polls" : "sleeps lightly");
    else
        text_append(out, size, "%zu CPUs %s: ", most.count,
                    why->leaves_polling ? "mostly poll" : "sleep lightly");
    if (why->is_disabled)
        text_append(out, size, "%s is disabled%s", why->state->name,
                    why->state->is_off_by_default ? " by default" : "");
    if (why->limit.held_ns > 0) {
        text_append(out, size, "%s", why->is_disabled ? ", and " : "");
        append_limit(why->limit, out, size);
        text_append(out, size, " rules %s%s", why->is_disabled ? "it out" : "out ",
                    why->is_disabled ? "" : why->state->name);
    }
    text_append(out, size, ".");
    return true;
}
