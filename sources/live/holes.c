#include "sources/live/holes.h"

#define SUSPECT_LIMIT_NS (3 * NS_PER_S)
/* A CPU's hole may begin a whole buffer before the last CPU falls silent. */
#define BUFFER_AGE_NS (2 * NS_PER_S)

/* A few silences stand out when each is so many times as long as all the others. */
enum { SLICE_COUNT = 1024, TIMES_LONGER = 4, HOLE_LIMIT = 8 };

void holes_suspect(struct holes *holes, struct span between)
{
    struct span end = {MAX(between.from_ns, between.to_ns - SUSPECT_LIMIT_NS), between.to_ns};
    *ARRAY_PUSH(&holes->suspects) = (struct suspect){.span = end, .earliest_ns = between.from_ns};
}

void holes_take_notice(struct holes *holes, int64_t time_ns)
{
    for (size_t i = 0; i < holes->suspects.count; i++) {
        struct suspect *later = &holes->suspects.items[i];
        if (time_ns <= later->earliest_ns || time_ns > later->span.from_ns)
            continue;
        struct suspect noticed = {
            .span = {MAX(later->earliest_ns, time_ns - SUSPECT_LIMIT_NS), time_ns},
            .earliest_ns = later->earliest_ns,
            .is_noticed = true};
        later->earliest_ns = time_ns;
        later->needs_silence |= !later->is_noticed;
        *ARRAY_INSERT(&holes->suspects, i) = noticed;
        return;
    }
}

static int longest_first(const void *one, const void *other)
{
    return ORDER(span_length_ns(*(const struct span *)other),
                 span_length_ns(*(const struct span *)one));
}

/* Fills `silences` with those in which no CPU logged, longest first. Returns how many stand out. */
static size_t find_silences(const struct holes *holes, const struct event_list *held,
                            struct span suspect, int64_t watermark_ns,
                            struct span silences[SLICE_COUNT + 2])
{
    /* The first and last event of each slice. Two more take what lies before and after. */
    struct span slices[SLICE_COUNT + 2];
    int64_t slice_ns = span_length_ns(suspect) / SLICE_COUNT + 1;
    for (size_t i = 0; i < COUNT_OF(slices); i++)
        slices[i] = (struct span){INT64_MAX, INT64_MIN};
    slices[0].to_ns = holes->passed_ns;
    slices[SLICE_COUNT + 1].from_ns = watermark_ns;
    ARRAY_EACH (event, held) {
        int64_t into_ns = event->time_ns - suspect.from_ns;
        struct span *slice = &slices[into_ns < 0 ? 0 : 1 + MIN(into_ns / slice_ns, SLICE_COUNT)];
        if (event->kind != EVENT_LOSS)
            *slice = (struct span){MIN(slice->from_ns, event->time_ns),
                                   MAX(slice->to_ns, event->time_ns)};
    }
    size_t count = 0, outstanding = 0;
    int64_t last_ns = slices[0].to_ns;
    for (size_t i = 1; i < COUNT_OF(slices); i++) {
        if (slices[i].from_ns < INT64_MAX)
            silences[count++] = (struct span){last_ns, slices[i].from_ns};
        last_ns = MAX(last_ns, slices[i].to_ns);
    }
    qsort(silences, count, sizeof *silences, longest_first);
    for (size_t i = 1; i <= MIN(count, HOLE_LIMIT); i++) {
        int64_t next_ns = i < count ? span_length_ns(silences[i]) : 0;
        if (span_length_ns(silences[i - 1]) / TIMES_LONGER >= MAX(next_ns, slice_ns))
            outstanding = i;
    }
    return outstanding;
}

/* Between each two events of a CPU that have some of the hole between them. The chain dates a loss
 * itself; its time here only keeps it from waiting for a later suspect. */
static void add_losses(struct event_list *held, size_t cpu_count, struct span hole)
{
    struct event_list marked = {0};
    bool *is_past = array_allocate(cpu_count + 1, sizeof *is_past);
    ARRAY_EACH (event, held) {
        if (event->cpu < cpu_count && event->time_ns > hole.from_ns && !is_past[event->cpu]) {
            event_add(&marked, EVENT_LOSS, event->cpu, MIN(event->time_ns, hole.to_ns - 1));
            is_past[event->cpu] = event->time_ns >= hole.to_ns;
        }
        *ARRAY_PUSH(&marked) = *event;
    }
    for (unsigned cpu = 0; cpu < cpu_count; cpu++)
        if (!is_past[cpu])
            event_add(&marked, EVENT_LOSS, cpu, hole.to_ns - 1);
    free(is_past);
    ARRAY_FREE(held);
    *held = marked;
}

int64_t holes_place(struct holes *holes, struct event_list *held, size_t cpu_count,
                    int64_t watermark_ns)
{
    while (holes->suspects.count > 0 && holes->suspects.items[0].span.to_ns <= watermark_ns) {
        const struct suspect *suspect = holes->suspects.items;
        struct span silences[SLICE_COUNT + 2];
        size_t count = find_silences(holes, held, suspect->span, watermark_ns, silences);
        for (size_t i = 0; i < count; i++)
            add_losses(held, cpu_count, silences[i]);
        if (count == 0 && !suspect->needs_silence)
            add_losses(held, cpu_count, suspect->span);
        ARRAY_REMOVE(&holes->suspects, 0, 1);
    }
    holes->passable_ns = INT64_MAX;
    if (holes->suspects.count == 0)
        return watermark_ns;
    /* A notice that has yet to come may point this far back. */
    holes->passable_ns =
        MIN(holes->suspects.items[0].span.from_ns, watermark_ns - SUSPECT_LIMIT_NS);
    return MIN(holes->passed_ns, holes->passable_ns) - BUFFER_AGE_NS;
}

void holes_pass(struct holes *holes, struct event_list *held, struct event_list *out)
{
    size_t kept = 0;
    ARRAY_RESERVE(out, out->count + held->count);
    ARRAY_EACH (event, held) {
        if (event->time_ns >= holes->passable_ns) {
            held->items[kept++] = *event;
            continue;
        }
        out->items[out->count++] = *event;
        if (event->kind != EVENT_LOSS)
            holes->passed_ns = MAX(holes->passed_ns, event->time_ns);
    }
    held->count = kept;
}

void holes_free(struct holes *holes)
{
    ARRAY_FREE(&holes->suspects);
}
