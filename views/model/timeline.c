#include "views/model/timeline.h"

#include "views/model/gauges/stretches.h"

/* Returns where it starts. */
static size_t add_blank_line(struct timeline *timeline)
{
    size_t first = timeline->gauge_cells.count;
    ARRAY_RESERVE(&timeline->gauge_cells, first + timeline->width + 1);
    memset(timeline->gauge_cells.items + first, 0, timeline->width * sizeof(struct gauge_cell));
    timeline->gauge_cells.count += timeline->width;
    return first;
}

void timeline_reset(struct timeline *timeline, int64_t start_ns, int64_t cell_ns, size_t width)
{
    timeline->start_ns = start_ns;
    timeline->cell_ns = cell_ns;
    timeline->width = width;
    timeline->cells.count = timeline->cpus.count * width;
    ARRAY_RESERVE(&timeline->cells, timeline->cells.count + 1);
    memset(timeline->cells.items, 0, timeline->cells.count * sizeof *timeline->cells.items);
    timeline->gauge_lines.count = timeline->gauge_cells.count = 0;
    add_blank_line(timeline);
}

static void scroll_rows(void *cells, size_t count, size_t cell_bytes, size_t width, size_t gone)
{
    size_t gone_bytes = gone * cell_bytes, kept_bytes = (width - gone) * cell_bytes;
    for (size_t first = 0; first < count; first += width) {
        uint8_t *row = (uint8_t *)cells + first * cell_bytes;
        memmove(row, row + gone_bytes, kept_bytes);
        memset(row + kept_bytes, 0, gone_bytes);
    }
}

void timeline_scroll(struct timeline *timeline, int64_t start_ns)
{
    size_t gone = (size_t)((start_ns - timeline->start_ns) / timeline->cell_ns);
    timeline->start_ns = start_ns;
    scroll_rows(timeline->cells.items, timeline->cells.count, sizeof(struct time_cell),
                timeline->width, gone);
    scroll_rows(timeline->gauge_cells.items, timeline->gauge_cells.count, sizeof(struct gauge_cell),
                timeline->width, gone);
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

const struct gauge_cell *timeline_gauge(const struct timeline *timeline, int64_t cpu,
                                        uint32_t series)
{
    int64_t key = cpu << 32 | series;
    size_t at = ARRAY_POSITION(&timeline->gauge_lines, key);
    bool found = at < timeline->gauge_lines.count && timeline->gauge_lines.items[at].key == key;
    return timeline->gauge_cells.items + (found ? timeline->gauge_lines.items[at].first : 0);
}

size_t timeline_line_to_paint(struct timeline *timeline, struct gauge_place place)
{
    int64_t key = (int64_t)place.lane << 32 | place.series;
    size_t at = ARRAY_POSITION(&timeline->gauge_lines, key);
    if (at == timeline->gauge_lines.count || timeline->gauge_lines.items[at].key != key) {
        const struct gauge_row *row = gauge_row_at(place);
        if (!row || (timeline->gauges == GAUGES_SHARED && row->scope == SCOPE_CORE))
            return 0;
        struct gauge_line line = {key, add_blank_line(timeline)};
        *ARRAY_INSERT(&timeline->gauge_lines, at) = line;
    }
    return timeline->gauge_lines.items[at].first;
}

void timeline_spread(const struct timeline *timeline, struct gauge_cell *cells, struct span span,
                     struct gauge_cell cell)
{
    span = span_overlap(span, timeline_span(timeline));
    int64_t index = (span.from_ns - timeline->start_ns) / timeline->cell_ns;
    for (int64_t at_ns = span.from_ns; at_ns < span.to_ns; index++) {
        int64_t until_ns = MIN(timeline->start_ns + (index + 1) * timeline->cell_ns, span.to_ns);
        float share = (float)(until_ns - at_ns) / (float)timeline->cell_ns;
        cells[index].known += share * cell.known;
        cells[index].integral += share * cell.integral;
        cells[index].peak = MAX(cells[index].peak, cell.peak);
        at_ns = until_ns;
    }
}

void timeline_paint_gauge(struct timeline *timeline, struct gauge_place place, struct span span,
                          struct gauge_cell cell)
{
    size_t first = timeline_line_to_paint(timeline, place);
    if (first)
        timeline_spread(timeline, timeline->gauge_cells.items + first, span, cell);
}

struct gauge_painter {
    struct timeline *timeline;
    unsigned lane;
    struct painted_line {
        uint32_t series;
        size_t first;
    } lines[GAUGE_SLOT_COUNT];
    size_t index; /* of the cell last painted, which is most often the next one too */
    struct span cell;
};

static void paint_stretch(void *context, const struct gauge_stretch *stretch)
{
    struct gauge_painter *painter = context;
    struct timeline *timeline = painter->timeline;
    struct painted_line *line = &painter->lines[gauge_slot(stretch->series)];
    if (!line->first || line->series != stretch->series) {
        line->series = stretch->series;
        line->first =
            timeline_line_to_paint(timeline, (struct gauge_place){painter->lane, line->series});
    }
    if (!line->first)
        return;
    struct gauge_cell *cells = timeline->gauge_cells.items + line->first;
    float steps = (float)stretch->steps, weight = (float)stretch->weight;
    if (stretch->is_extra && span_contains(painter->cell, stretch->span)) {
        cells[painter->index].integral +=
            (float)span_length_ns(stretch->span) / (float)timeline->cell_ns * steps;
        return;
    }
    timeline_spread(timeline, cells, stretch->span,
                    stretch->is_extra ? (struct gauge_cell){0, steps, 0}
                                      : (struct gauge_cell){weight, weight * steps, steps});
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
        struct gauge_painter painter = {timeline, .lane = (unsigned)track->cpu};
        if (timeline_has_gauges_on(timeline, painter.lane))
            gauges_read(track, tracks->segment.span, span, timeline->start_ns,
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
    ARRAY_FREE(&timeline->gauge_lines);
    ARRAY_FREE(&timeline->gauge_cells);
}
