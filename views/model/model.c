#include "views/model/model.h"

#include "decode/gauge.h"
#include "decode/schema.h"
#include "views/model/older_summaries.h"
#include "views/model/tallies.h"

#define NAMES_WITHOUT_HISTORY_BYTES (16 * MIB)

struct model *model_create(const struct model_settings *settings)
{
    struct model *model = array_allocate(1, sizeof *model);
    model->settings = *settings;
    model->history.limit_bytes = settings->history_bytes;
    model->facts.names_limit_bytes =
        settings->history_bytes ? settings->history_bytes / 4 : NAMES_WITHOUT_HISTORY_BYTES;
    model->facts.needs =
        settings->history_bytes
            ? (struct fact_needs){model->summaries.levels, SUMMARY_LEVEL_COUNT, &model->span}
            : (struct fact_needs){&model->totals, 1, &model->span};
    model->buckets = settings->buckets.count ? settings->buckets : fact_buckets_for(&model->facts);
    return model;
}

void model_destroy(struct model *model)
{
    for (size_t i = 0; i < DECODED_CHUNK_COUNT; i++)
        tracks_free(&model->decoded[i].tracks);
    fact_table_free(&model->facts);
    pt_store_free(&model->pt);
    history_free(&model->history);
    machine_free(&model->machine);
    summary_writer_free(&model->summaries);
    figures_free(&model->totals);
    figures_free(&model->outline);
    for (size_t i = 0; i < FIGURES_ANSWER_COUNT; i++)
        figures_free(&model->answers[i].figures);
    last_values_free(&model->last_values);
    timeline_free(&model->timeline);
    heap_queries_free(&model->heap);
    frame_table_clear(&model->frames);
    ARRAY_FREE(&model->scratch);
    free(model);
}

struct span model_window_on_clock(struct span window, int64_t capture_start_ns)
{
    return (struct span){capture_start_ns + window.from_ns,
                         window.to_ns ? capture_start_ns + window.to_ns : ALL_TIME.to_ns};
}

static bool take_facts(struct model *model, struct chunk chunk)
{
    struct event fact;
    char text[TEXT_LIMIT_BYTES];
    if (!chunk_decode_facts(chunk, &model->scratch))
        return false;
    model->facts_version++;
    struct reader facts = bytes_reader(&model->scratch);
    while (fact_next(&facts, &fact, text)) {
        fact_table_put(&model->facts, &fact, text);
        model->machine_is_stale |= machine_depends_on(fact.kind);
        model->code_version +=
            fact.kind == FACT_SYMBOL || fact.kind == FACT_INLINED || fact.kind == FACT_IMAGE;
        model->names_version += fact.kind == FACT_SYMBOL ||
                                (fact.kind == FACT_NOTE && fact.note.topic == NOTE_SYMBOL_FILES);
    }
    return !facts.overrun;
}

/* A trace may show processors and states that no fact describes. */
static void learn_lanes(struct model *model, const struct figures *figures)
{
    ARRAY_EACH (lane, &figures->lanes) {
        unsigned seen = 1;
        ARRAY_EACH (tally, &lane->tallies) {
            int64_t kind = tally_kind_of(tally);
            uint32_t activity = kind == TALLY_PERIODS ? tally_id(tally) >> 8 : tally_id(tally);
            if ((kind == TALLY_TIME || kind == TALLY_PERIODS) && activity >= ACTIVITY_STATE &&
                activity < ACTIVITY_COUNT)
                seen = MAX(seen, activity - ACTIVITY_STATE + 2);
        }
        if (seen > model->states_seen[lane->cpu]) {
            model->states_seen[lane->cpu] = (uint8_t)seen;
            model->machine_is_stale = true;
        }
    }
}

static void learn_gauges(struct model *model, const struct figures *figures)
{
    ARRAY_EACH (lane, &figures->lanes) {
        struct tally_range gauges = figures_range(figures, (unsigned)lane->cpu, TALLY_GAUGE);
        ARRAY_EACH (tally, &gauges) {
            unsigned gauge = gauge_of_series(tally_id(tally));
            const struct gauge_row *row = model->gauges_seen[gauge] ? NULL : gauge_row(gauge);
            model->gauges_seen[gauge] |= row != NULL;
            model->has_listed_gauges |= row && row->home == HOME_POWER;
        }
    }
}

static void learn_from_history(struct model *model, const struct figures *figures)
{
    learn_lanes(model, figures);
    learn_gauges(model, figures);
}

struct arrival {
    struct model *model;
    struct chunk events;
};

static void keep(void *context, unsigned level, struct span span, struct chunk summary)
{
    struct arrival *arrival = context;
    history_add(&arrival->model->history, level, span,
                level == 0 ? arrival->events : (struct chunk){0}, summary);
}

/* Takes in the last values before the end of `window`. */
static void add_last_values(struct last_values *last_values, const struct tracks *tracks,
                            struct span window)
{
    int64_t end_ns = segment_event_window(&tracks->segment, window).to_ns;
    ARRAY_EACH (track, &tracks->lanes) {
        if (!track->has_hwp && track->cpu != CPU_PLATFORM)
            continue;
        ARRAY_EACH (event, track->events)
            if (kind_is(event->kind, KIND_LASTS) && event->time_ns < end_ns)
                last_values_put(last_values, event);
    }
}

static bool take_events(struct model *model, struct chunk chunk)
{
    struct decoded_chunk *decoded = &model->decoded[0];
    const struct segment *segment = &decoded->tracks.segment;
    decoded->valid = false;
    if (!tracks_decode(&decoded->tracks, chunk) || segment->span.from_ns < model->span.to_ns)
        return false;
    if (!model->has_events) {
        model->span.from_ns = segment->span.from_ns;
        if (model->settings.buckets.count == 0)
            model->buckets = fact_buckets_for(&model->facts);
    }
    model->has_events = true;
    model->span.to_ns = segment->span.to_ns;
    model->event_count += segment_event_count(segment);

    if (model->settings.history_bytes == 0) {
        struct span window = model_window_on_clock(model->settings.window, model->span.from_ns);
        heap_queries_take_running(&model->heap, segment, window,
                                  model->settings.window.from_ns > 0);
        tallies_add_tracks(&model->totals, &decoded->tracks, window, &model->buckets);
        add_last_values(&model->last_values, &decoded->tracks, window);
        learn_gauges(model, &model->totals);
        return true;
    }
    heap_queries_take(&model->heap, segment);
    summary_writer_add(&model->summaries, &decoded->tracks, &model->buckets,
                       (struct summary_sink){keep, &(struct arrival){model, chunk}});
    learn_from_history(model, &model->summaries.levels[0]);
    decoded->valid = true;
    return true;
}

void model_take(void *context, struct chunk chunk)
{
    struct model *model = context;
    if (chunk_type(chunk) == CHUNK_FACTS)
        model->invalid_chunks += !take_facts(model, chunk);
    else if (chunk_type(chunk) == CHUNK_EVENTS)
        model->invalid_chunks += !take_events(model, chunk);
    else if (chunk_type(chunk) == CHUNK_BLOB || chunk_type(chunk) == CHUNK_TRACER)
        model->invalid_chunks += !pt_store_take(&model->pt, chunk);
    if (model->settings.history_bytes == 0)
        return;
    if (model->history.evicted_until_ns > 0)
        fact_table_prune(&model->facts, history_span(&model->history).from_ns);
    model->history.facts_bytes = model->facts.used_bytes;
    history_trim(&model->history);
}

static bool read_index(struct history *history, struct index *index)
{
    uint64_t size = history->disk.size;
    struct stored end = {.place = {size - END_CHUNK_BYTES, END_CHUNK_BYTES}};
    struct chunk chunk;
    if (size < FILE_HEADER_BYTES + END_CHUNK_BYTES || !history_load(history, &end, &chunk) ||
        chunk_type(chunk) != CHUNK_END)
        return false;
    struct reader payload = chunk_payload(chunk);
    uint64_t offset = read_u64(&payload);
    if (offset >= end.place.offset || end.place.offset - offset > CHUNK_LIMIT_BYTES)
        return false;
    struct stored stored = {.place = {offset, (uint32_t)(end.place.offset - offset)}};
    if (!history_load(history, &stored, &chunk) || !index_decode(chunk, index))
        return false;

    struct reader entries = bytes_reader(&index->entries);
    struct index_cursor cursor = {0};
    for (struct index_entry entry; index_entry_next(&entries, &cursor, &entry);)
        if (!history_add_entry(history, &entry))
            return false;
    return !entries.overrun;
}

bool model_open_index(struct model *model, struct file_view file)
{
    struct history history = {.limit_bytes = model->history.limit_bytes, .disk = file};
    struct index index = {0};
    struct chunk facts;
    /* Its summaries cannot be sorted into other buckets than their own. */
    bool usable = model->settings.buckets.count == 0 && read_index(&history, &index) &&
                  history_load(&history, &(struct stored){NULL, index.facts}, &facts) &&
                  take_facts(model, facts);
    ARRAY_FREE(&index.entries);
    if (!usable) {
        history_free(&history);
        return false;
    }
    history_free(&model->history);
    model->history = history;
    model->buckets = index.buckets;
    model->event_count = index.event_count;
    model->span = history_span(&history);
    model->has_events = history.levels[0].count > 0;
    learn_from_history(model, model_outline(model));
    return true;
}

const struct machine *model_machine(struct model *model)
{
    if (model->settings.history_bytes == 0)
        learn_lanes(model, &model->totals);
    if (model->machine_is_stale) {
        machine_build(&model->machine, &model->facts, model->states_seen);
        model->timeline_version = 0;
    }
    model->machine_is_stale = false;
    return &model->machine;
}

enum basis model_basis(const struct model *model)
{
    const struct fact *fact = fact_single(&model->facts, FACT_BASIS, 0);
    if (fact)
        return fact->event.basis.basis < BASIS_COUNT ? fact->event.basis.basis : BASIS_NONE;
    /* A damaged recording may have lost its facts, and still have its events. */
    return model->event_count > 0 ? BASIS_TRANSITIONS : BASIS_NONE;
}

bool model_is_filtered(const struct model *model)
{
    return fact_note(&model->facts, NOTE_FILTERED);
}

struct counts model_counts(const struct model *model)
{
    const struct fact *fact = fact_single(&model->facts, FACT_COUNTS, 0);
    return fact ? fact->event.counts : (struct counts){0};
}

const struct figures *model_totals(struct model *model)
{
    model->totals.span = span_overlap(
        model_window_on_clock(model->settings.window, model->span.from_ns), model->span);
    return &model->totals;
}

static bool same_span(struct span a, struct span b)
{
    return a.from_ns == b.from_ns && a.to_ns == b.to_ns;
}

const struct tracks *model_tracks(struct model *model, const struct node *node)
{
    struct decoded_chunk *choice = model->decoded;
    bool found = false;
    for (size_t i = 0; i < DECODED_CHUNK_COUNT && !found; i++) {
        struct decoded_chunk *decoded = &model->decoded[i];
        found = decoded->valid && same_span(decoded->tracks.segment.span, node->span);
        if (found || decoded->last_use < choice->last_use)
            choice = decoded;
    }
    struct chunk chunk;
    if (!found)
        choice->valid = history_load(&model->history, &node->events, &chunk) &&
                        tracks_decode(&choice->tracks, chunk);
    choice->last_use = ++model->use_count;
    return choice->valid ? &choice->tracks : NULL;
}

struct figures_query {
    struct model *model;
    struct figures *figures;
};

static bool lies_in_window(void *context, const struct node *node)
{
    return span_contains(((struct figures_query *)context)->figures->span, node->span);
}

static void add_to_figures(void *context, const struct node *node)
{
    struct model *model = ((struct figures_query *)context)->model;
    struct figures *figures = ((struct figures_query *)context)->figures;
    struct chunk summary;
    if (lies_in_window(context, node) && history_load(&model->history, &node->summary, &summary)) {
        summary_add_to_figures(summary, figures);
        return;
    }
    const struct tracks *tracks = node->events.place.size ? model_tracks(model, node) : NULL;
    if (tracks)
        tallies_add_tracks(figures, tracks, figures->span, &model->buckets);
}

static const struct tracks *decode_node(void *model, const struct node *node)
{
    return model_tracks(model, node);
}

static void add_up_span(struct model *model, struct figures *figures)
{
    history_walk(&model->history, figures->span,
                 (struct history_visitor){lies_in_window, add_to_figures,
                                          &(struct figures_query){model, figures}});
}

const struct figures *model_figures(struct model *model, struct span span)
{
    struct figures_answer *answer = model->answers;
    bool found = false;
    for (size_t i = 0; i < FIGURES_ANSWER_COUNT && !found; i++) {
        struct figures_answer *other = &model->answers[i];
        found = other->last_use > 0 && other->version == model->history.version &&
                same_span(other->figures.span, span);
        if (found || other->last_use < answer->last_use)
            answer = other;
    }
    answer->last_use = ++model->use_count;
    if (found)
        return &answer->figures;
    answer->version = model->history.version;
    answer->figures.span = span;
    figures_clear(&answer->figures);
    add_up_span(model, &answer->figures);
    older_summaries_add_timers(&answer->figures, &model->history.levels[0], decode_node, model);
    return &answer->figures;
}

/* While nothing is evicted, only what has come since the last answer is added. */
const struct figures *model_outline(struct model *model)
{
    struct figures *outline = &model->outline;
    struct span kept = history_span(&model->history);
    if (model->outline_evictions != model->history.evictions) {
        figures_clear(outline);
        outline->span.to_ns = 0;
    }
    model->outline_evictions = model->history.evictions;
    outline->is_outline = true;
    outline->span = (struct span){MAX(outline->span.to_ns, kept.from_ns), kept.to_ns};
    add_up_span(model, outline);
    outline->span = kept;
    return outline;
}

static bool lies_in_one_cell(void *context, const struct node *node)
{
    const struct timeline *timeline = &((struct model *)context)->timeline;
    int64_t into_cell_ns = (node->span.from_ns - timeline->start_ns) % timeline->cell_ns;
    return node->span.from_ns >= timeline->start_ns &&
           into_cell_ns + span_length_ns(node->span) <= timeline->cell_ns;
}

static bool is_new_and_in_one_cell(void *context, const struct node *node)
{
    return node->span.from_ns >= ((struct model *)context)->painted_until_ns &&
           lies_in_one_cell(context, node);
}

static void add_to_timeline(void *context, const struct node *node)
{
    struct model *model = context;
    struct timeline *timeline = &model->timeline;
    struct chunk summary;
    if (history_load(&model->history, &node->summary, &summary)) {
        bool whole = lies_in_one_cell(model, node);
        int64_t slice_ns = summary_slice_ns(summary);
        if (whole || (slice_ns > 0 && slice_ns <= timeline->cell_ns)) {
            summary_paint(summary, timeline, !whole);
            return;
        }
    }
    const struct tracks *tracks = node->events.place.size ? model_tracks(model, node) : NULL;
    if (tracks)
        timeline_add_tracks(timeline, tracks);
}

static void clear_timeline(struct model *model, int64_t start_ns, int64_t cell_ns, size_t width)
{
    struct timeline *timeline = &model->timeline;
    timeline->cpus.count = 0;
    ARRAY_EACH (processor, &model->machine.cpus)
        *ARRAY_PUSH(&timeline->cpus) = processor->cpu;
    *ARRAY_PUSH(&timeline->cpus) = CPU_ALL;
    *ARRAY_PUSH(&timeline->cpus) = CPU_PLATFORM;
    timeline_reset(timeline, start_ns, cell_ns, width);
    model->painted_until_ns = start_ns;
}

/* Whether the cells reach the end of the history as it was, as those of a live screen do. They can
 * then be kept, and need only what has come since. */
static bool can_scroll_timeline(const struct model *model, int64_t start_ns)
{
    const struct timeline *timeline = &model->timeline;
    return model->timeline_evictions == model->history.evictions &&
           model->painted_until_ns <= timeline_span(timeline).to_ns &&
           start_ns >= timeline->start_ns && start_ns < model->painted_until_ns &&
           (start_ns - timeline->start_ns) % timeline->cell_ns == 0;
}

const struct timeline *model_timeline(struct model *model, int64_t start_ns, int64_t cell_ns,
                                      size_t width, enum timeline_gauges gauges)
{
    const struct machine *machine = model_machine(model);
    struct timeline *timeline = &model->timeline;
    bool is_alike = model->timeline_version > 0 && timeline->cell_ns == cell_ns &&
                    timeline->width == width && timeline->gauges == gauges;
    if (is_alike && model->timeline_version == model->history.version &&
        timeline->start_ns == start_ns)
        return timeline;
    timeline->gauges = gauges;
    if (is_alike && can_scroll_timeline(model, start_ns))
        timeline_scroll(timeline, start_ns);
    else
        clear_timeline(model, start_ns, cell_ns, width);
    history_walk(&model->history,
                 (struct span){model->painted_until_ns, timeline_span(timeline).to_ns},
                 (struct history_visitor){is_new_and_in_one_cell, add_to_timeline, model});
    model->timeline_version = model->history.version;
    model->timeline_evictions = model->history.evictions;
    model->painted_until_ns = history_span(&model->history).to_ns;
    timeline_fill_gaps(timeline, history_span(&model->history));
    struct suspensions suspensions = machine_suspensions(machine, timeline_span(timeline));
    ARRAY_EACH (suspension, &suspensions)
        timeline_mark_suspension(timeline, *suspension);
    return timeline;
}

const struct last_values *model_last_values(struct model *model, struct span span)
{
    const struct node_list *chunks = &model->history.levels[0];
    if (model->settings.history_bytes == 0)
        return &model->last_values;
    last_values_free(&model->last_values);
    if (chunks->count == 0)
        return &model->last_values;
    size_t at = MIN(history_node_after(chunks, span.to_ns - 1), chunks->count - 1);
    const struct tracks *tracks = model_tracks(model, &chunks->items[at]);
    if (tracks)
        add_last_values(&model->last_values, tracks, span);
    return &model->last_values;
}

struct frame_table *model_frames(struct model *model)
{
    if (model->frames_version != model->code_version)
        frame_table_clear(&model->frames);
    model->frames.facts = &model->facts;
    model->frames_version = model->code_version;
    return &model->frames;
}

const struct growth *model_growth(struct model *model, struct span span)
{
    struct heap_capture capture = {.history =
                                       model->settings.history_bytes ? &model->history : NULL,
                                   .span = model->span,
                                   .facts = &model->facts,
                                   .facts_version = model->facts_version,
                                   .frames = model_frames(model),
                                   .machine = model_machine(model),
                                   .decode = decode_node,
                                   .context = model};
    return heap_queries_growth(&model->heap, &capture, span);
}
