#include "views/model/summary.h"

#include "views/model/tallies.h"

/* With fewer events a lane than this, decoding the events costs no more than reading slices. */
enum { CROWDED_LANE_EVENTS = 100 };

static void put_tallies(struct bytes *out, const struct tally_list *tallies)
{
    ARRAY_EACH (tally, tallies) {
        bytes_put_varint(out, (uint64_t)tally_kind_of(tally));
        bytes_put_varint(out, tally_id(tally));
        bytes_put_varint(out, tally->count);
        bytes_put_varint(out, tally->sum);
        bytes_put_varint(out, tally->max);
    }
}

/* Shares are rounded up, so that a sliver of loss survives; the largest takes up the slack. */
static void put_slice(struct bytes *out, const struct time_cell *cell)
{
    float total = 0;
    int parts[ACTIVITY_COUNT], slack = WHOLE_SLICE;
    size_t largest = 0;
    uint8_t count = 0;
    for (size_t i = 0; i < ACTIVITY_COUNT; i++) {
        total += MAX(cell->shares[i], 0);
        largest = cell->shares[i] > cell->shares[largest] ? i : largest;
    }
    for (size_t i = 0; i < ACTIVITY_COUNT; i++) {
        float share = cell->shares[i];
        parts[i] = share > 0 ? MAX((int)(share / total * WHOLE_SLICE + 0.5f), 1) : 0;
        slack -= parts[i];
        count = (uint8_t)(count + (share > 0));
    }
    parts[largest] += slack;
    bytes_put_u8(out, count);
    for (uint8_t i = 0; i < ACTIVITY_COUNT; i++) {
        if (cell->shares[i] > 0) {
            bytes_put_u8(out, i);
            bytes_put_u8(out, (uint8_t)parts[i]);
        }
    }
    bytes_put_varint(out, to_count((double)cell->wakes + 0.5));
}

/* Zero where the gauge is not known. It is rounded up, so that a sliver survives. */
static uint64_t coded_steps(const struct gauge_row *row, const struct gauge_cell *cell)
{
    return cell->known > 0 ? 1 + to_count(gauge_cell_steps(row, cell) + 0.99) : 0;
}

/* Unless it is unknown throughout: which it is, and runs of equal slices. */
static void put_gauge(struct bytes *out, const struct timeline *slices, struct gauge_place place)
{
    const struct gauge_row *row = gauge_row_at(place);
    const struct gauge_cell *cells = timeline_gauge(slices, place.lane, place.series);
    for (uint8_t from = 0, to = 0; from < SLICE_COUNT; from = to) {
        uint64_t coded = coded_steps(row, &cells[from]);
        while (to < SLICE_COUNT && coded_steps(row, &cells[to]) == coded)
            to++;
        if (to - from == SLICE_COUNT && coded == 0)
            break;
        if (from == 0)
            bytes_put_u8(out, (uint8_t)row->gauge);
        if (from == 0 && place.lane == CPU_PLATFORM)
            bytes_put_varint(out, gauge_id_at(place));
        bytes_put_u8(out, (uint8_t)(to - from));
        bytes_put_varint(out, coded);
    }
}

static void put_gauges(struct bytes *out, const struct timeline *slices, int64_t cpu)
{
    size_t end = ARRAY_POSITION(&slices->gauge_lines, (cpu + 1) << 32);
    for (size_t at = ARRAY_POSITION(&slices->gauge_lines, cpu << 32); at < end; at++)
        put_gauge(out, slices,
                  (struct gauge_place){(unsigned)cpu, (uint32_t)slices->gauge_lines.items[at].key});
}

static void write_summary(struct summary_writer *writer, unsigned level, bool sliced,
                          struct summary_sink sink)
{
    const struct figures *figures = &writer->levels[level];
    struct bytes *out = &writer->encoded, *part = &writer->part;
    chunk_begin(out);
    segment_put_span(out, figures->span);
    bytes_put_varint(out, sliced ? (uint64_t)writer->slices.cell_ns : 0);
    ARRAY_EACH (lane, &figures->lanes) {
        const struct time_cell *row = sliced ? timeline_row(&writer->slices, lane->cpu) : NULL;
        bytes_put_varint(out, (uint64_t)lane->cpu);
        part->count = 0;
        put_tallies(part, &lane->tallies);
        for (unsigned crowd = 0; crowd < CROWD_COUNT; crowd++)
            put_tallies(part, &lane->crowds[crowd]);
        bytes_put_part(out, part);
        part->count = 0;
        for (size_t i = 0; row && i < SLICE_COUNT; i++)
            put_slice(part, &row[i]);
        bytes_put_part(out, part);
        part->count = 0;
        if (row)
            put_gauges(part, &writer->slices, lane->cpu);
        bytes_put_part(out, part);
    }
    sink.take(sink.context, level, figures->span, chunk_finish(out, CHUNK_SUMMARY));
}

static bool slice_if_crowded(struct timeline *slices, const struct tracks *tracks)
{
    struct span span = tracks->segment.span;
    size_t events = 0;
    slices->cpus.count = 0;
    ARRAY_EACH (track, &tracks->lanes) {
        events += track->events ? track->events->count : track->steps.count;
        *ARRAY_PUSH(&slices->cpus) = track->cpu;
    }
    if (events <= CROWDED_LANE_EVENTS * tracks->lanes.count || span_length_ns(span) == 0)
        return false;
    slices->gauges = GAUGES_ALL;
    timeline_reset(slices, span.from_ns, round_up(span_length_ns(span), SLICE_COUNT) / SLICE_COUNT,
                   SLICE_COUNT);
    timeline_add_tracks(slices, tracks);
    return true;
}

static void pass_up(struct summary_writer *writer, unsigned level)
{
    if (level + 1 == SUMMARY_LEVEL_COUNT)
        return;
    struct figures *child = &writer->levels[level], *parent = child + 1;
    if (writer->children[level + 1]++ == 0)
        parent->span.from_ns = child->span.from_ns;
    parent->span.to_ns = child->span.to_ns;
    figures_add(parent, child);
}

void summary_writer_add(struct summary_writer *writer, const struct tracks *tracks,
                        const struct buckets *buckets, struct summary_sink sink)
{
    struct span span = tracks->segment.span;
    int64_t scale_ns = NS_PER_S;
    for (unsigned level = 1; level < SUMMARY_LEVEL_COUNT; level++) {
        struct figures *open = &writer->levels[level];
        scale_ns *= 10;
        if (writer->children[level] == 0 ||
            open->span.from_ns / scale_ns == span.from_ns / scale_ns)
            break;
        if (writer->children[level] > 1)
            write_summary(writer, level, false, sink);
        pass_up(writer, level);
        figures_clear(open);
        writer->children[level] = 0;
    }

    struct figures *own = &writer->levels[0];
    figures_clear(own);
    own->span = span;
    tallies_add_tracks(own, tracks, span, buckets);
    write_summary(writer, 0, slice_if_crowded(&writer->slices, tracks), sink);
    pass_up(writer, 0);
}

void summary_writer_free(struct summary_writer *writer)
{
    for (size_t level = 0; level < SUMMARY_LEVEL_COUNT; level++)
        figures_free(&writer->levels[level]);
    timeline_free(&writer->slices);
    ARRAY_FREE(&writer->encoded);
    ARRAY_FREE(&writer->part);
}

struct summary {
    struct reader lanes;
    struct span span;
    int64_t slice_ns;
    /* Of the lane last read. */
    unsigned cpu;
    struct reader tallies, slices, gauges;
};

static struct summary summary_open(struct chunk chunk)
{
    struct summary summary = {.lanes = chunk_payload(chunk)};
    if (!segment_read_span(&summary.lanes, &summary.span) || chunk_type(chunk) != CHUNK_SUMMARY)
        summary.lanes = (struct reader){.overrun = true};
    summary.slice_ns = read_varint_ns(&summary.lanes);
    return summary;
}

static bool next_lane(struct summary *summary)
{
    struct reader *lanes = &summary->lanes;
    if (lanes->left == 0)
        return false;
    uint64_t cpu = read_varint(lanes);
    summary->cpu = (unsigned)cpu;
    summary->tallies = read_part(lanes, read_varint(lanes));
    summary->slices = read_part(lanes, read_varint(lanes));
    summary->gauges = read_part(lanes, read_varint(lanes));
    lanes->overrun |= cpu >= LANE_LIMIT;
    return !lanes->overrun;
}

static bool next_tally(struct reader *tallies, struct tally *tally)
{
    if (tallies->left == 0)
        return false;
    uint8_t kind = (uint8_t)read_varint(tallies);
    tally->key = (int64_t)kind << 32 | (uint32_t)read_varint(tallies);
    tally->count = read_varint(tallies);
    tally->sum = read_varint(tallies);
    tally->max = read_varint(tallies);
    return !tallies->overrun;
}

static void add_lane(struct summary *summary, struct figures *figures, struct tally_list *crowds)
{
    struct lane_tallies *lane = figures_lane(figures, summary->cpu);
    for (struct tally tally; next_tally(&summary->tallies, &tally);) {
        if (figures->is_outline && tally_kind_of(&tally) == TALLY_WAKER)
            continue;
        if (!is_of_crowd(tally_kind_of(&tally)))
            figures_add_tally(lane, tally);
        else if (figures->is_outline)
            break; /* they are stored last */
        else
            *ARRAY_PUSH(crowds) = tally;
        if (crowds->count == STACK_TALLY_BUDGET) /* a damaged one may have any number */
            figures_add_list(figures, summary->cpu, crowds);
    }
    if (crowds->count > 0)
        figures_add_list(figures, summary->cpu, crowds);
}

bool summary_add_to_figures(struct chunk chunk, struct figures *figures)
{
    struct summary summary = summary_open(chunk);
    struct tally_list crowds = {0};
    while (next_lane(&summary))
        add_lane(&summary, figures, &crowds);
    ARRAY_FREE(&crowds);
    return !summary.lanes.overrun;
}

static void paint_totals(struct summary *summary, struct timeline *timeline, struct time_cell *row)
{
    uint64_t wakes = 0;
    struct tally tally;
    double length_ns = (double)span_length_ns(summary->span);
    /* They are stored by kind, and most of them come after the last that is needed here. */
    int64_t last_kind = MAX(MAX(TALLY_TIME, TALLY_PERIODS), TALLY_COUNTED_PERIODS);
    bool has_gauges = timeline_has_gauges_on(timeline, summary->cpu);
    last_kind = has_gauges ? MAX(last_kind, TALLY_GAUGE) : last_kind;
    while (next_tally(&summary->tallies, &tally) && tally_kind_of(&tally) <= last_kind) {
        int64_t kind = tally_kind_of(&tally);
        if (kind == TALLY_PERIODS || kind == TALLY_COUNTED_PERIODS)
            wakes += tally.count;
        else if (kind == TALLY_TIME && tally_id(&tally) < ACTIVITY_COUNT)
            timeline_paint(timeline, row, summary->span, tally_id(&tally),
                           (double)tally.sum / length_ns, 0);
        else if (kind == TALLY_GAUGE && has_gauges)
            timeline_paint_gauge(
                timeline, (struct gauge_place){summary->cpu, tally_id(&tally)}, summary->span,
                (struct gauge_cell){(float)((double)tally.count * NS_PER_US / length_ns),
                                    (float)((double)tally.sum * NS_PER_US / length_ns),
                                    (float)tally.max});
    }
    timeline_paint(timeline, row, summary->span, ACTIVITY_BUSY, 0, (double)wakes);
}

static void paint_slices(struct summary *summary, struct timeline *timeline, struct time_cell *row)
{
    struct reader *slices = &summary->slices;
    for (int64_t at_ns = summary->span.from_ns; at_ns < summary->span.to_ns && slices->left > 0;
         at_ns += summary->slice_ns) {
        struct span span = {at_ns, MIN(at_ns + summary->slice_ns, summary->span.to_ns)};
        struct reader parts = read_part(slices, (uint64_t)2 * read_u8(slices));
        double wakes = (double)read_varint(slices);
        for (; parts.left > 0; wakes = 0) {
            unsigned activity = read_u8(&parts);
            timeline_paint(timeline, row, span,
                           activity < ACTIVITY_COUNT ? activity : ACTIVITY_UNKNOWN,
                           (double)read_u8(&parts) / WHOLE_SLICE, wakes);
        }
    }
}

static void paint_gauge_slices(struct summary *summary, struct timeline *timeline)
{
    struct reader *runs = &summary->gauges;
    while (timeline_has_gauges_on(timeline, summary->cpu) && runs->left > 0 &&
           summary->slice_ns < TIME_LIMIT_NS / UINT16_MAX) {
        unsigned gauge = read_u8(runs);
        uint64_t id = summary->cpu == CPU_PLATFORM ? read_varint(runs) : 0;
        struct gauge_place place = {summary->cpu,
                                    gauge_series(gauge, (unsigned)MIN(id, CPU_LIMIT))};
        size_t first = 0;
        for (int64_t from = 0, to; from < SLICE_COUNT && runs->left > 0; from = to) {
            to = from + read_u8(runs);
            uint64_t coded = read_varint(runs);
            struct span span = {
                summary->span.from_ns + from * summary->slice_ns,
                MIN(summary->span.from_ns + to * summary->slice_ns, summary->span.to_ns)};
            if (coded > 0 && !first)
                first = timeline_line_to_paint(timeline, place);
            if (coded > 0 && first)
                timeline_spread(timeline, timeline->gauge_cells.items + first, span,
                                (struct gauge_cell){1, (float)(coded - 1), (float)(coded - 1)});
        }
    }
}

bool summary_paint(struct chunk chunk, struct timeline *timeline, bool by_slices)
{
    struct summary summary = summary_open(chunk);
    while (span_length_ns(summary.span) > 0 && next_lane(&summary)) {
        struct time_cell *row = timeline_row(timeline, summary.cpu);
        if (row && by_slices) {
            paint_slices(&summary, timeline, row);
            paint_gauge_slices(&summary, timeline);
        } else if (row) {
            paint_totals(&summary, timeline, row);
        }
    }
    return !summary.lanes.overrun;
}

int64_t summary_slice_ns(struct chunk chunk)
{
    return summary_open(chunk).slice_ns;
}
