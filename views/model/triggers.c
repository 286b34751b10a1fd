#include "views/model/triggers.h"

#include "decode/support/text.h"
#include "views/model/gauge_trigger.h"
#include "views/model/heap/growth_trigger.h"
#include "views/model/idle/idle.h"
#include "views/model/wakers/interrupts.h"
#include "views/model/warnings.h"
#include "views/text/format.h"
#include "views/text/stretch_words.h"

#include <inttypes.h>
#include <stdlib.h>

#define WAKE_CELL_NS (100 * NS_PER_MS)
#define FIRST_READING_NS (2 * NS_PER_S)

/* A time throughout which a condition held. */
struct hold {
    int64_t from_ns, to_ns;
    uint32_t cpu;
    int64_t value;
    const struct process_growth *process;
};

struct wake_cell {
    int64_t from_ns;
    int64_t wakes;
};

static void add_wakes(struct trigger_state *watch, int64_t time_ns, int64_t wakes)
{
    int64_t from_ns = round_down(time_ns, WAKE_CELL_NS);
    size_t at = ARRAY_POSITION(&watch->wake_cells, from_ns);
    if (at == watch->wake_cells.count || watch->wake_cells.items[at].from_ns != from_ns)
        ARRAY_INSERT(&watch->wake_cells, at)->from_ns = from_ns;
    watch->wake_cells.items[at].wakes += wakes;
}

/* A polled count stands for a second's worth at its rate, unless it took less than that. */
static int64_t sampled_wakes(const struct event *event)
{
    return (int64_t)((double)event->sample.periods * NS_PER_S /
                     (double)MAX(event->sample.span_ns, NS_PER_S));
}

static void count_wakes(struct trigger_state *watch, const struct tracks *tracks)
{
    size_t stale = ARRAY_POSITION(&watch->wake_cells, tracks->segment.span.from_ns - 2 * NS_PER_S);
    if (stale > 0)
        ARRAY_REMOVE(&watch->wake_cells, 0, stale);
    ARRAY_EACH (track, &tracks->lanes) {
        if (track->cpu >= CPU_LIMIT || !track->events)
            continue;
        for (size_t i = 1; i < track->steps.count; i++)
            if (ends_period(&track->steps.items[i]))
                add_wakes(watch, track->steps.items[i].time_ns, 1);
        ARRAY_EACH (event, track->events)
            if (event->kind == EVENT_IDLE_SAMPLE && event->sample.counted)
                add_wakes(watch, event->time_ns, sampled_wakes(event));
    }
}

/* A polled count speaks for all of its chunk. */
static void find_wakes(struct trigger_state *watch, struct span span, int64_t limit, bool is_polled)
{
    const struct wake_cell *cells = watch->wake_cells.items;
    int64_t wakes = 0;
    for (size_t at = 0, oldest = 0; at < watch->wake_cells.count; at++) {
        int64_t end_ns = cells[at].from_ns + WAKE_CELL_NS;
        for (wakes += cells[at].wakes; cells[oldest].from_ns < end_ns - NS_PER_S; oldest++)
            wakes -= cells[oldest].wakes;
        if (wakes > limit && end_ns > span.from_ns)
            *ARRAY_PUSH(&watch->holds) = (struct hold){
                MIN(end_ns, span.to_ns), is_polled ? span.to_ns : end_ns, .value = wakes};
    }
}

static void find_busy_periods(struct trigger_state *watch, const struct track *track,
                              struct span span, int64_t limit_ns)
{
    for (size_t i = 0; i < track->steps.count; i++) {
        const struct step *step = &track->steps.items[i];
        int64_t end_ns = i + 1 < track->steps.count ? step[1].time_ns : span.to_ns;
        if (step->activity == ACTIVITY_BUSY && end_ns - step->time_ns > limit_ns)
            *ARRAY_PUSH(&watch->holds) =
                (struct hold){step->time_ns + limit_ns, end_ns, .cpu = (uint32_t)track->cpu};
    }
}

/* Of the kind that the trigger is about; otherwise zero. Such an event comes at its end. */
static int64_t length_of(const struct event *event, enum trigger_kind kind)
{
    if (kind == TRIGGER_SILENT)
        return event->kind == EVENT_SILENCE ? event->silence.length_ns : 0;
    unsigned routine = event->interrupt.routine & ID_KIND_MASK;
    bool is_deferred = routine == ROUTINE_DPC || routine == ROUTINE_SOFTIRQ;
    return event->kind == EVENT_INTERRUPT && is_deferred ? event->interrupt.length_ns : 0;
}

static void find_long_events(struct trigger_state *watch, const struct track *track,
                             const struct trigger *trigger)
{
    ARRAY_EACH (event, track->events) {
        int64_t length_ns = length_of(event, trigger->kind);
        if (length_ns > trigger->limit && length_ns < TIME_LIMIT_NS)
            *ARRAY_PUSH(&watch->holds) =
                (struct hold){event->time_ns - (length_ns - trigger->limit), event->time_ns,
                              event->cpu, length_ns, NULL};
    }
}

static void find_growth(struct trigger_state *watch, struct model *model, struct span span,
                        int64_t limit, bool has_held)
{
    struct grower grower = growth_trigger_find(model, span, limit, has_held);
    if (grower.process || grower.goes_on)
        *ARRAY_PUSH(&watch->holds) =
            (struct hold){span.from_ns, span.to_ns + grower.pause_ns,
                          .value = (int64_t)MIN(grower.bytes_per_s, (double)BYTES_LIMIT),
                          .process = grower.process};
}

static void find_high_values(struct trigger_state *watch, const struct tracks *tracks,
                             const struct trigger *trigger)
{
    struct gauge_readings readings = gauge_trigger_read(tracks, trigger->gauge);
    watch->has_had_value[trigger - watch->triggers] |= readings.count > 0;
    ARRAY_EACH (reading, &readings)
        if (reading->steps > trigger->limit)
            *ARRAY_PUSH(&watch->holds) =
                (struct hold){reading->span.from_ns, reading->span.to_ns, .value = reading->steps};
    ARRAY_FREE(&readings);
}

static void find_holds(struct trigger_state *watch, struct model *model,
                       const struct tracks *tracks, const struct trigger *trigger)
{
    struct span span = tracks->segment.span;
    if (trigger->kind == TRIGGER_WAKES)
        find_wakes(watch, span, trigger->limit, gives_only_shares(model_basis(model)));
    else if (trigger->kind == TRIGGER_GROWTH)
        find_growth(watch, model, span, trigger->limit,
                    span.from_ns < watch->resting_until_ns[trigger - watch->triggers]);
    else if (trigger->kind == TRIGGER_GAUGE)
        find_high_values(watch, tracks, trigger);
    ARRAY_EACH (track, &tracks->lanes) {
        if (track->cpu >= CPU_LIMIT || !track->events)
            continue;
        if (trigger->kind == TRIGGER_BUSY && !gives_only_shares(model_basis(model)))
            find_busy_periods(watch, track, span, trigger->limit);
        else if (trigger->kind == TRIGGER_DPC || trigger->kind == TRIGGER_SILENT)
            find_long_events(watch, track, trigger);
    }
}

/* It names those that ran until the limit was passed. */
static void describe_busy(struct model *model, const struct hold *hold, int64_t limit_ns,
                          char *cause, size_t size)
{
    struct stretch stretch =
        stretch_of(model, hold->cpu, (struct span){hold->from_ns - limit_ns, hold->from_ns});
    text_append(cause, size, "CPU %" PRIu32 " stayed busy", hold->cpu);
    stretch_words_runners(&stretch, cause, size);
    ARRAY_FREE(&stretch.runners);
}

static void fire(struct trigger_state *watch, struct model *model, const struct trigger *trigger,
                 const struct hold *hold)
{
    struct firing *firing = ARRAY_PUSH(&watch->firings);
    char *cause = firing->cause;
    size_t size = sizeof firing->cause;
    *firing = (struct firing){MAX(hold->from_ns, model->span.from_ns), trigger, ""};
    if (trigger->kind == TRIGGER_WAKES)
        text_append(cause, size, "%" PRId64 " wake-ups within a second", hold->value);
    else if (trigger->kind == TRIGGER_BUSY)
        describe_busy(model, hold, trigger->limit, cause, size);
    else if (trigger->kind == TRIGGER_GAUGE)
        gauge_trigger_describe(
            model, trigger->gauge,
            (struct gauge_reading){{hold->from_ns, hold->to_ns}, (uint32_t)hold->value}, cause,
            size);
    else if (hold->process)
        text_append(cause, size, "%s (%" PRIu32 ") grows by %s/s", hold->process->name,
                    hold->process->pid, format_bytes((uint64_t)hold->value).text);
    else if (trigger->kind == TRIGGER_DPC)
        text_append(cause, size, "one ran for %s on CPU %" PRIu32, format_length(hold->value).text,
                    hold->cpu);
    else
        text_append(cause, size, "CPU %" PRIu32 " does not answer", hold->cpu);
}

/* Holds and firings both start with their time. */
static int earliest_first(const void *one, const void *other)
{
    return ORDER(*(const int64_t *)one, *(const int64_t *)other);
}

/* It lasts until other chunks are decoded, as for a firing's cause. */
static const struct tracks *newest_tracks(struct model *model)
{
    const struct node_list *chunks = &model->history.levels[0];
    return chunks->count > 0 ? model_tracks(model, &chunks->items[chunks->count - 1]) : NULL;
}

void triggers_check(struct trigger_state *watch, struct model *model)
{
    const struct tracks *tracks = newest_tracks(model);
    watch->firings.count = 0;
    if (!tracks)
        return;
    count_wakes(watch, tracks);
    for (size_t i = 0; i < watch->count && (tracks = newest_tracks(model)); i++) {
        int64_t *resting_until_ns = &watch->resting_until_ns[i];
        ARRAY_FREE(&watch->holds);
        find_holds(watch, model, tracks, &watch->triggers[i]);
        ARRAY_SORT(&watch->holds, earliest_first);
        ARRAY_EACH (hold, &watch->holds) {
            if (*resting_until_ns == 0 || hold->from_ns >= *resting_until_ns)
                fire(watch, model, &watch->triggers[i], hold);
            *resting_until_ns = MAX(*resting_until_ns, hold->to_ns + TRIGGER_REST_NS);
        }
    }
    ARRAY_SORT(&watch->firings, earliest_first);
}

const char *trigger_unavailable(const struct trigger *trigger, const struct model *model)
{
    if (model_basis(model) == BASIS_SAMPLES &&
        (trigger->kind == TRIGGER_WAKES || trigger->kind == TRIGGER_BUSY))
        return "CPU samples show neither wake-ups nor busy periods.";
    switch (trigger->kind) {
    case TRIGGER_WAKES: return idle_unavailable(model);
    case TRIGGER_BUSY:
        return gives_only_shares(model_basis(model)) ? "Polled counters do not show busy periods."
                                                     : idle_unavailable(model);
    case TRIGGER_DPC:
    case TRIGGER_SILENT: return fact_note(&model->facts, NOTE_NO_WAKERS);
    case TRIGGER_GROWTH: return growth_unavailable(&model->facts);
    case TRIGGER_GAUGE: return gauge_trigger_unavailable(model, trigger->gauge);
    default: return NULL;
    }
}

const char *trigger_unseen(const struct trigger_state *watch, size_t index,
                           const struct model *model)
{
    const struct trigger *trigger = &watch->triggers[index];
    bool has_held = watch->resting_until_ns[index] != 0;
    if (has_held || trigger_unavailable(trigger, model))
        return NULL;
    if (trigger->kind == TRIGGER_GAUGE)
        return watch->has_had_value[index] ? NULL : gauge_trigger_unseen(model, trigger->gauge);
    return trigger->kind == TRIGGER_DPC      ? interrupts_unavailable(model)
           : trigger->kind == TRIGGER_SILENT ? warnings_silence_unavailable(model)
                                             : NULL;
}

bool trigger_awaits_first_reading(const struct trigger *trigger, const struct model *model)
{
    return trigger->kind == TRIGGER_GAUGE && span_length_ns(model->span) < FIRST_READING_NS;
}

void triggers_free(struct trigger_state *watch)
{
    ARRAY_FREE(&watch->firings);
    ARRAY_FREE(&watch->holds);
    ARRAY_FREE(&watch->wake_cells);
}
