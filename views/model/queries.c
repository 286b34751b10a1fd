/* The questions that are answered from the history. */
#include "decode/schema.h"
#include "views/model/model.h"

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

static bool lies_in_window(void *context, const struct node *node)
{
    return span_contains(((struct model *)context)->figures.span, node->span);
}

static void add_to_figures(void *context, const struct node *node)
{
    struct model *model = context;
    struct chunk summary;
    if (lies_in_window(model, node) && history_load(&model->history, &node->summary, &summary)) {
        summary_add_to_figures(summary, &model->figures);
        return;
    }
    const struct tracks *tracks = node->events.place.size ? model_tracks(model, node) : NULL;
    if (tracks)
        figures_add_tracks(&model->figures, tracks, model->figures.span, &model->buckets);
}

const struct figures *model_figures(struct model *model, struct span span)
{
    if (model->figures_version == model->history.version && same_span(model->figures.span, span))
        return &model->figures;
    model->figures_version = model->history.version;
    model->figures.span = span;
    figures_clear(&model->figures);
    history_walk(&model->history, span,
                 (struct history_visitor){lies_in_window, add_to_figures, model});
    return &model->figures;
}

static bool lies_in_one_cell(void *context, const struct node *node)
{
    const struct timeline *timeline = &((struct model *)context)->timeline;
    int64_t into_cell_ns = (node->span.from_ns - timeline->start_ns) % timeline->cell_ns;
    return node->span.from_ns >= timeline->start_ns &&
           into_cell_ns + span_length_ns(node->span) <= timeline->cell_ns;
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

const struct timeline *model_timeline(struct model *model, int64_t start_ns, int64_t cell_ns,
                                      size_t width, bool with_gauges)
{
    const struct machine *machine = model_machine(model);
    struct timeline *timeline = &model->timeline;
    if (model->timeline_version == model->history.version && timeline->start_ns == start_ns &&
        timeline->cell_ns == cell_ns && timeline->width == width &&
        timeline->has_gauges == with_gauges)
        return timeline;
    model->timeline_version = model->history.version;

    timeline->cpus.count = 0;
    ARRAY_EACH (processor, &machine->cpus)
        *ARRAY_PUSH(&timeline->cpus) = processor->cpu;
    *ARRAY_PUSH(&timeline->cpus) = CPU_ALL;
    *ARRAY_PUSH(&timeline->cpus) = CPU_PLATFORM;
    timeline->has_gauges = with_gauges;
    timeline_reset(timeline, start_ns, cell_ns, width);
    history_walk(&model->history, timeline_span(timeline),
                 (struct history_visitor){lies_in_one_cell, add_to_timeline, model});
    timeline_fill_gaps(timeline, history_span(&model->history));
    struct suspensions suspensions = machine_suspensions(machine, timeline_span(timeline));
    ARRAY_EACH (suspension, &suspensions)
        timeline_mark_suspension(timeline, *suspension);
    return timeline;
}

void model_add_last_values(struct last_values *last_values, const struct tracks *tracks,
                           struct span window)
{
    int64_t end_ns = segment_event_window(&tracks->segment, window).to_ns;
    ARRAY_EACH (track, &tracks->lanes) {
        if (!track->has_hwp)
            continue;
        ARRAY_EACH (event, track->events)
            if (kind_is(event->kind, KIND_LASTS) && event->time_ns < end_ns)
                last_values_put(last_values, event);
    }
}

const struct last_values *model_last_values(struct model *model)
{
    const struct node_list *chunks = &model->history.levels[0];
    if (model->settings.history_bytes == 0)
        return &model->last_values;
    last_values_free(&model->last_values);
    if (chunks->count == 0)
        return &model->last_values;
    size_t at = MIN(history_node_after(chunks, model->figures.span.to_ns - 1), chunks->count - 1);
    const struct tracks *tracks = model_tracks(model, &chunks->items[at]);
    if (tracks)
        model_add_last_values(&model->last_values, tracks, model->figures.span);
    return &model->last_values;
}
