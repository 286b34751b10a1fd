#include "views/model/timeline.h"

void timeline_reset(struct timeline *timeline, int64_t start_ns, int64_t cell_ns, size_t width)
{
    timeline->start_ns = start_ns;
    timeline->cell_ns = cell_ns;
    timeline->width = width;
    timeline->cells.count = timeline->cpus.count * width;
    ARRAY_RESERVE(&timeline->cells, timeline->cells.count + 1);
    memset(timeline->cells.items, 0, timeline->cells.count * sizeof *timeline->cells.items);
    timeline->gauges.count = timeline->has_gauges ? timeline->cells.count * GAUGE_COUNT : 0;
    ARRAY_RESERVE(&timeline->gauges, timeline->gauges.count + 1);
    memset(timeline->gauges.items, 0, timeline->gauges.count * sizeof *timeline->gauges.items);
}

struct time_cell *timeline_row(const struct timeline *timeline, int64_t cpu)
{
    size_t at = ARRAY_POSITION(&timeline->cpus, cpu);
    bool found = at < timeline->cpus.count && timeline->cpus.items[at] == cpu;
    return found ? timeline->cells.items + at * timeline->width : NULL;
}

void timeline_paint(const struct timeline *timeline, struct time_cell *row, struct span span,
                    unsigned activity, double share, double wakes)
{
    struct span visible = span_overlap(span, timeline_span(timeline));
    if (span_length_ns(visible) == 0)
        return;
    int64_t index = (visible.from_ns - timeline->start_ns) / timeline->cell_ns;
    int64_t cell_end_ns = timeline->start_ns + (index + 1) * timeline->cell_ns;
    double share_per_ns = share / (double)timeline->cell_ns;
    double wakes_per_ns = wakes / (double)span_length_ns(span);
    for (int64_t at_ns = visible.from_ns; at_ns < visible.to_ns; index++) {
        double length_ns = (double)(MIN(cell_end_ns, visible.to_ns) - at_ns);
        row[index].shares[activity] += (float)(length_ns * share_per_ns);
        row[index].wakes += (float)(length_ns * wakes_per_ns);
        at_ns = cell_end_ns;
        cell_end_ns += timeline->cell_ns;
    }
}

struct gauge_cell *timeline_gauge(const struct timeline *timeline, int64_t cpu, enum gauge gauge)
{
    const struct time_cell *row = timeline->has_gauges ? timeline_row(timeline, cpu) : NULL;
    return row ? timeline->gauges.items + (size_t)(row - timeline->cells.items) * GAUGE_COUNT +
                     gauge * timeline->width
               : NULL;
}

void timeline_paint_gauge(const struct timeline *timeline, struct gauge_cell *row, struct span span,
                          struct gauge_cell amount)
{
    span = span_overlap(span, timeline_span(timeline));
    int64_t index = (span.from_ns - timeline->start_ns) / timeline->cell_ns;
    for (int64_t at_ns = span.from_ns; at_ns < span.to_ns; index++) {
        int64_t until_ns = MIN(timeline->start_ns + (index + 1) * timeline->cell_ns, span.to_ns);
        float share = (float)(until_ns - at_ns) / (float)timeline->cell_ns;
        row[index].known += share * amount.known;
        row[index].integral += share * amount.integral;
        at_ns = until_ns;
    }
}

struct gauge_painter {
    const struct timeline *timeline;
    struct gauge_cell *rows;
    size_t index; /* of the cell last painted, which is most often the next one too */
    struct span cell;
};

static void paint_stretch(void *context, const struct gauge_stretch *stretch)
{
    struct gauge_painter *painter = context;
    const struct timeline *timeline = painter->timeline;
    struct gauge_cell *row = painter->rows + stretch->gauge * timeline->width;
    if (stretch->is_extra && span_contains(painter->cell, stretch->span)) {
        row[painter->index].integral +=
            (float)span_length_ns(stretch->span) / (float)timeline->cell_ns * (float)stretch->value;
        return;
    }
    timeline_paint_gauge(timeline, row, stretch->span,
                         (struct gauge_cell){!stretch->is_extra, (float)stretch->value});
    int64_t index = (stretch->span.to_ns - 1 - timeline->start_ns) / timeline->cell_ns;
    int64_t from_ns = timeline->start_ns + index * timeline->cell_ns;
    painter->index = (size_t)index;
    painter->cell = (struct span){from_ns, from_ns + timeline->cell_ns};
}

/* Walks the steps and the cells together, summing in integers so that no short step is lost. */
static void add_steps(const struct timeline *timeline, struct time_cell *row,
                      const struct track *track, struct span span)
{
    const struct step *end = track->steps.items + track->steps.count;
    const struct step *step =
        track->steps.items + MAX(ARRAY_POSITION(&track->steps, span.from_ns), 1);
    int64_t index = (span.from_ns - timeline->start_ns) / timeline->cell_ns;
    for (int64_t at_ns = span.from_ns; at_ns < span.to_ns; index++) {
        int64_t until_ns = MIN(timeline->start_ns + (index + 1) * timeline->cell_ns, span.to_ns);
        int64_t time_ns[ACTIVITY_COUNT] = {0}, wakes = 0;
        for (; step < end && step->time_ns < until_ns; step++) {
            time_ns[step[-1].activity] += step->time_ns - at_ns;
            wakes += ends_period(step);
            at_ns = step->time_ns;
        }
        time_ns[step[-1].activity] += until_ns - at_ns;
        at_ns = until_ns;
        row[index].wakes += (float)wakes;
        for (size_t activity = 0; activity < ACTIVITY_COUNT; activity++)
            if (time_ns[activity] > 0)
                row[index].shares[activity] += (float)time_ns[activity] / (float)timeline->cell_ns;
    }
}

static void add_samples(const struct timeline *timeline, struct time_cell *row,
                        const struct event_list *events)
{
    ARRAY_EACH (event, events) {
        if (event->kind != EVENT_IDLE_SAMPLE || event->sample.span_ns == 0)
            continue;
        struct span span = {event->time_ns, event->time_ns + event->sample.span_ns};
        double share = (double)event->sample.idle_ns / (double)event->sample.span_ns;
        timeline_paint(timeline, row, span, ACTIVITY_BUSY, -share, 0);
        timeline_paint(timeline, row, span, activity_of_state(event->sample.state), share,
                       event->sample.periods);
    }
}

void timeline_add_tracks(struct timeline *timeline, const struct tracks *tracks)
{
    struct span span = span_overlap(tracks->segment.span, timeline_span(timeline));
    ARRAY_EACH (track, &tracks->lanes) {
        struct time_cell *row = timeline_row(timeline, track->cpu);
        if (!row || span_length_ns(span) == 0)
            continue;
        add_steps(timeline, row, track, span);
        if (!track->has_details)
            continue;
        if (track->has_samples)
            add_samples(timeline, row, track->events);
        struct gauge_painter painter = {.timeline = timeline,
                                        .rows = timeline_gauge(timeline, track->cpu, 0)};
        if (painter.rows)
            gauges_read(track, span, timeline->start_ns,
                        (struct gauge_sink){paint_stretch, &painter});
    }
}

void timeline_fill_gaps(struct timeline *timeline, struct span covered)
{
    for (size_t x = 0; x < timeline->width; x++) {
        int64_t from_ns = timeline->start_ns + (int64_t)x * timeline->cell_ns;
        struct span part =
            span_overlap((struct span){from_ns, from_ns + timeline->cell_ns}, covered);
        float expected = (float)span_length_ns(part) / (float)timeline->cell_ns;
        for (size_t lane = 0; expected > 0 && lane < timeline->cpus.count; lane++) {
            float *shares = timeline->cells.items[lane * timeline->width + x].shares;
            float missing = expected;
            for (size_t activity = 0; activity < ACTIVITY_COUNT; activity++)
                missing -= shares[activity];
            /* The platform gets its lane when it first idles, and was awake until then. */
            bool is_platform = timeline->cpus.items[lane] == CPU_PLATFORM;
            if (missing > expected / 1000)
                shares[is_platform ? ACTIVITY_BUSY : ACTIVITY_UNKNOWN] += missing;
        }
    }
}

void timeline_mark_suspension(struct timeline *timeline, struct span suspension)
{
    struct span span = span_overlap(suspension, timeline_span(timeline));
    if (span_length_ns(span) == 0)
        return;
    size_t first = (size_t)((span.from_ns - timeline->start_ns) / timeline->cell_ns);
    size_t last = (size_t)((span.to_ns - 1 - timeline->start_ns) / timeline->cell_ns);
    for (size_t lane = 0; lane < timeline->cpus.count; lane++)
        for (size_t x = first; x <= last; x++)
            timeline->cells.items[lane * timeline->width + x].holds_suspension = true;
}

void timeline_free(struct timeline *timeline)
{
    ARRAY_FREE(&timeline->cpus);
    ARRAY_FREE(&timeline->cells);
    ARRAY_FREE(&timeline->gauges);
}
