#include "views/exports/trace_event/trace_event.h"

#include "decode/hwp/measure.h"
#include "decode/support/text.h"
#include "views/exports/members.h"
#include "views/exports/trace_event/calls.h"
#include "views/exports/trace_event/counters.h"
#include "views/exports/trace_event/items.h"
#include "views/exports/trace_event/threads.h"
#include "views/reports/writer.h"
#include "views/text/format.h"

#include <inttypes.h>

enum { OUTERMOST_LIMIT = 128 };

struct open_slice {
    int64_t from_ns;
    uint8_t activity;
    bool is_open, is_named, has_interrupts;
    uint32_t measures[MEASURE_COUNT]; /* the idle limits as last written, plus one */
    ARRAY(struct span) outermost;     /* the last interrupts that lie in no other */
};

struct slices {
    struct open_slice lanes[CPU_PLATFORM + 1];
    struct thread_tracks threads;
    struct counter_tracks counters;
    uint8_t battery_status; /* as last written, plus one */
    int64_t told_until_ns;
};

/* Slices on a track must nest, and an interrupt may outlast the idle period that it ends. */
static struct track_id track_of(unsigned lane, bool for_interrupts)
{
    return (struct track_id){GROUP_PROCESSORS, FIRST_TRACK + 2 * lane + for_interrupts};
}

static void begin(struct exporter *exporter)
{
    bytes_printf(&exporter->out,
                 "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n{\"ph\":\"M\",\"pid\":%d,"
                 "\"name\":\"process_name\",\"args\":{\"name\":\"Processors\"}}",
                 GROUP_PROCESSORS);
    trace_event_name_group(exporter, GROUP_COUNTERS, "Performance");
    trace_event_name_group(exporter, GROUP_MEMORY, "Memory");
    trace_event_name_group(exporter, GROUP_CALLS, "Traced calls");
}

static struct track_id named_track(struct exporter *exporter, unsigned lane, bool for_interrupts)
{
    struct open_slice *slice = &((struct slices *)exporter->state)->lanes[lane];
    bool *is_named = for_interrupts ? &slice->has_interrupts : &slice->is_named;
    struct track_id id = track_of(lane, for_interrupts);
    if (!*is_named)
        trace_event_name_track(
            exporter, id,
            lane == CPU_ALL ? "all idle together"
            : lane == CPU_PLATFORM
                ? "platform"
                : format_word("CPU %u%s", lane, for_interrupts ? " interrupts" : "").text);
    *is_named = true;
    return id;
}

static void put_arguments(struct exporter *exporter, const struct event *event)
{
    size_t start = trace_event_begin_arguments(exporter);
    members_put(exporter, event);
    trace_event_end_object(exporter, start);
}

/* `ending` is the idle exit that ended it, or NULL. */
static void close_slice(struct exporter *exporter, unsigned lane, int64_t end_ns,
                        const struct event *ending)
{
    struct open_slice *slice = &((struct slices *)exporter->state)->lanes[lane];
    bool is_shown =
        slice->is_open && end_ns > slice->from_ns && (lane < CPU_LIMIT || is_idle(slice->activity));
    slice->is_open = false;
    if (!is_shown)
        return;
    trace_event_begin_slice(exporter, named_track(exporter, lane, false),
                            (struct span){slice->from_ns, end_ns});
    members_put_phrase(exporter, PHRASE_ACTIVITY, lane << 8 | slice->activity);
    if (ending)
        put_arguments(exporter, ending);
    trace_event_end_item(exporter);
}

static void close_all_slices(struct exporter *exporter)
{
    struct slices *slices = exporter->state;
    for (unsigned lane = 0; lane < COUNT_OF(slices->lanes); lane++)
        close_slice(exporter, lane, slices->told_until_ns, NULL);
}

/* `*next` moves through the events in step with the times that are asked for. */
static const struct event *exit_at(const struct event_list *events, size_t *next, int64_t time_ns)
{
    while (events && *next < events->count && events->items[*next].time_ns <= time_ns) {
        const struct event *event = &events->items[(*next)++];
        if (event->kind == EVENT_IDLE_EXIT && event->time_ns == time_ns)
            return event;
    }
    return NULL;
}

static void put_activities(struct exporter *exporter, const struct track *track, struct span span)
{
    unsigned lane = (unsigned)track->cpu;
    struct open_slice *slice = &((struct slices *)exporter->state)->lanes[lane];
    size_t next = 0;
    ARRAY_EACH (step, &track->steps) {
        if (step == track->steps.items && slice->is_open && slice->activity == step->activity)
            continue;
        int64_t time_ns = MAX(step->time_ns, span.from_ns);
        bool wakes = is_idle(slice->activity) && step->activity == ACTIVITY_BUSY;
        close_slice(exporter, lane, time_ns, wakes ? exit_at(track->events, &next, time_ns) : NULL);
        slice->from_ns = time_ns;
        slice->activity = step->activity;
        slice->is_open = true;
    }
}

static void put_sample(struct exporter *exporter, const struct event *event)
{
    const struct processor *processor = machine_cpu(model_machine(exporter->model), event->cpu);
    const char *state = machine_activity_name(processor, activity_of_state(event->sample.state));
    trace_event_put_counter(exporter, GROUP_COUNTERS, event->time_ns,
                            format_word("CPU %u %s %%", event->cpu, state).text,
                            100 * (double)event->sample.idle_ns / (double)event->sample.span_ns);
}

/* A viewer drops a slice that starts in another and outlasts it. Rounding makes some do so by a
 * nanosecond, and those start where the other ends. */
static struct span nested_span(struct exporter *exporter, const struct event *event)
{
    struct open_slice *lane = &((struct slices *)exporter->state)->lanes[event->cpu];
    int64_t earliest_ns = MAX(exporter->window.from_ns, exporter->model->span.from_ns);
    struct span span = {MAX(event->time_ns - event->interrupt.length_ns, earliest_ns),
                        event->time_ns};
    while (lane->outermost.count > 0) {
        struct span last = lane->outermost.items[lane->outermost.count - 1];
        if (last.from_ns < span.from_ns) {
            span.from_ns = MAX(span.from_ns, last.to_ns);
            break;
        }
        lane->outermost.count--;
    }
    if (lane->outermost.count == OUTERMOST_LIMIT)
        ARRAY_REMOVE(&lane->outermost, 0, OUTERMOST_LIMIT / 2);
    *ARRAY_PUSH(&lane->outermost) = span;
    return span;
}

/* Each chunk repeats the limits in force. */
static bool changes_limit(struct exporter *exporter, const struct event *event)
{
    if (!is_idle_limit(event))
        return false;
    struct open_slice *lane = &((struct slices *)exporter->state)->lanes[event->cpu];
    uint32_t *written = &lane->measures[event->measure.measure];
    uint32_t before = *written;
    *written = event->measure.value + 1; /* one that is withdrawn comes to zero */
    return *written != before;
}

static bool changes_battery_status(struct exporter *exporter, const struct event *event)
{
    if (event->kind != EVENT_BATTERY)
        return false;
    uint8_t *written = &((struct slices *)exporter->state)->battery_status, before = *written;
    *written = (uint8_t)(event->battery.status + 1);
    return *written != before;
}

static void put_happening(struct exporter *exporter, const struct event *event)
{
    static const uint8_t shown_otherwise[] = {EVENT_IDLE_ENTER,
                                              EVENT_IDLE_EXIT,
                                              EVENT_CPU_STATE,
                                              EVENT_HWP_REQUEST,
                                              EVENT_HWP_DOMAIN_REQUEST,
                                              EVENT_MEASURE,
                                              EVENT_UTILITY,
                                              EVENT_CONCURRENCY,
                                              EVENT_GAUGE,
                                              EVENT_GAUGE_MEAN,
                                              EVENT_BATTERY};
    const char *kind = schema_of(event->kind)->name;
    if (!kind || kind_is(event->kind, KIND_RUNNING) ||
        (memchr(shown_otherwise, event->kind, sizeof shown_otherwise) &&
         !changes_limit(exporter, event) && !changes_battery_status(exporter, event)))
        return;
    if (event->kind == EVENT_IDLE_SAMPLE) {
        put_sample(exporter, event);
        return;
    }
    if (event->kind == EVENT_INTERRUPT) {
        /* A run on a thread did not take the CPU's time, so only its end is drawn. */
        struct event drawn = *event;
        if (!holds_cpu(event->interrupt.routine & ID_KIND_MASK))
            drawn.interrupt.length_ns = 0;
        trace_event_begin_slice(exporter, named_track(exporter, event->cpu, true),
                                nested_span(exporter, &drawn));
        members_put_phrase(exporter, PHRASE_MODULE, event->interrupt.routine);
    } else {
        trace_event_begin_item(exporter, 'i', named_track(exporter, event->cpu, false),
                               event->time_ns);
        bytes_printf(&exporter->out, "\"%s\",\"s\":\"t\"",
                     is_idle_limit(event) ? "idle limit" : kind);
    }
    put_arguments(exporter, event);
    trace_event_end_item(exporter);
}

static void put_memory_value(struct exporter *exporter, const struct event *value, uint32_t target)
{
    const struct fact_table *facts = &exporter->model->facts;
    struct event key = event_make(FACT_HEAP_TARGET, 0, 0);
    key.heap_target.id = target;
    const struct fact *heap = target == TARGET_PRIVATE_MEMORY ? NULL : fact_find(facts, &key);
    if (target != TARGET_PRIVATE_MEMORY && (!heap || value->memory_value.id != VALUE_TOTAL))
        return;
    key = event_make(FACT_PROCESS, 0, value->time_ns);
    key.process.pid =
        heap ? heap->event.heap_target.pid : value->memory_value.id & ~VALUE_SHARED_BIT;
    const struct fact *named =
        heap && strcspn(heap->text, "\n") > 0 ? heap : fact_find_alive(facts, &key);
    const char *program = named ? named->text : "process";
    char name[TEXT_LIMIT_BYTES] = "";
    text_append(name, sizeof name, "%.*s (%" PRIu32 ") %s bytes", (int)strcspn(program, "\n"),
                program, key.process.pid,
                heap                                        ? "heap"
                : value->memory_value.id & VALUE_SHARED_BIT ? "shared"
                                                            : "private");
    trace_event_put_counter(exporter, GROUP_MEMORY, value->time_ns, name,
                            (double)value->memory_value.bytes);
}

static void put_memory(struct exporter *exporter, const struct segment_lane *lane)
{
    uint32_t target = TARGET_PRIVATE_MEMORY;
    ARRAY_EACH (event, &lane->events) {
        if (event->kind == EVENT_MEMORY_SAMPLE)
            target = event->memory_sample.target;
        else if (event->kind == EVENT_MEMORY_VALUE)
            put_memory_value(exporter, event, target);
    }
}

static void take_segment(struct exporter *exporter, struct segment *segment)
{
    struct slices *slices = exporter->state;
    if (segment->span.from_ns != slices->told_until_ns)
        close_all_slices(exporter);
    slices->told_until_ns = segment->span.to_ns;
    if (segment_find(segment, LANE_MEMORY))
        put_memory(exporter, segment_find(segment, LANE_MEMORY));
    tracks_build(&exporter->tracks);
    ARRAY_EACH (track, &exporter->tracks.lanes) {
        if (track->cpu > CPU_PLATFORM)
            continue;
        if (!gives_only_shares(model_basis(exporter->model)))
            put_activities(exporter, track, segment->span);
        if (!track->events)
            continue;
        ARRAY_EACH (event, track->events)
            put_happening(exporter, event);
        trace_event_put_counters(exporter, &slices->counters, track, segment->span);
        trace_event_put_threads(exporter, &slices->threads, track, segment->span);
    }
}

static void put_marks(struct exporter *exporter)
{
    struct span shown = span_overlap(exporter->window, exporter->model->span);
    ARRAY_EACH (fact, &exporter->model->facts.all) {
        int64_t at_ns = fact->event.mark.at_ns;
        if (fact->event.kind != FACT_MARK || fact->event.ended || at_ns < shown.from_ns ||
            at_ns > shown.to_ns)
            continue;
        trace_event_begin_item(exporter, 'i', (struct track_id){GROUP_PROCESSORS, GROUP_PROCESSORS},
                               at_ns);
        writer_put_json_string(&exporter->out, fact->text[0] ? fact->text : "mark");
        PUT_LITERAL(&exporter->out, ",\"s\":\"g\"");
        trace_event_end_item(exporter);
    }
}

static void put_suspensions(struct exporter *exporter)
{
    struct span shown = span_overlap(exporter->window, exporter->model->span);
    struct suspensions suspensions = machine_suspensions(model_machine(exporter->model), shown);
    ARRAY_EACH (suspension, &suspensions) {
        trace_event_begin_item(exporter, 'i', (struct track_id){GROUP_PROCESSORS, GROUP_PROCESSORS},
                               MAX(suspension->from_ns, shown.from_ns));
        PUT_LITERAL(&exporter->out, "\"suspended\",\"s\":\"g\"");
        trace_event_end_item(exporter);
    }
}

static bool finish(struct exporter *exporter, struct fault *fault)
{
    struct slices *slices = exporter->state;
    (void)fault;
    close_all_slices(exporter);
    trace_event_finish_counters(exporter, &slices->counters, slices->told_until_ns);
    trace_event_finish_threads(exporter, &slices->threads);
    put_marks(exporter);
    put_suspensions(exporter);
    PUT_LITERAL(&exporter->out, "\n]}\n");
    return true;
}

static void free_slices(struct exporter *exporter)
{
    struct slices *slices = exporter->state;
    for (size_t lane = 0; lane < COUNT_OF(slices->lanes); lane++)
        ARRAY_FREE(&slices->lanes[lane].outermost);
    ARRAY_FREE(&slices->counters.courses);
    trace_event_free_threads(&slices->threads);
}

const struct format trace_event_format = {.state_bytes = sizeof(struct slices),
                                          .begin = begin,
                                          .take_segment = take_segment,
                                          .needs_group_tsc = true,
                                          .take_snapshot = trace_event_put_calls,
                                          .finish = finish,
                                          .free = free_slices};
