#include "decode/support/text.h"
#include "views/screens/heap/screen.h"
#include "views/text/heap_words.h"
#include <math.h>

unsigned style_of_trend(const struct trend *trend)
{
    static const unsigned styles[] = {
        [SHAPE_UNKNOWN] = PLAIN, [SHAPE_FLAT] = GREY,     [SHAPE_STEADY] = YELLOW,
        [SHAPE_RISING] = PLAIN,  [SHAPE_PLATEAU] = GREEN, [SHAPE_SAWTOOTH] = CYAN,
        [SHAPE_FALLING] = GREEN, [SHAPE_TURNOVER] = CYAN};
    return styles[trend->shape];
}

struct word process_title(const struct model *model, const struct process_growth *process)
{
    struct word title;
    text_copy(title.text, sizeof title.text - sizeof " (earlier)",
              process->name[0] ? process->name : "(unnamed)");
    if (is_own_process(model, process))
        text_append(title.text, sizeof title.text, " (self)");
    else if (process->is_earlier_trace)
        text_append(title.text, sizeof title.text, " (earlier)");
    return title;
}

struct word format_process_size(const struct process_growth *process, bool is_private)
{
    const struct trend *trend = is_private ? &process->memory : &process->heap.outstanding;
    return trend->sample_count > 0 ? format_bytes((uint64_t)trend->bytes) : format_word("-");
}

/* How things stood at the cell's end, or at the last sample if that lies within it. */
static double cell_bytes(struct plot plot, int column)
{
    const struct byte_series *series = plot.series;
    int64_t cell_ns = MAX(span_length_ns(plot.span) / plot.width, 1);
    int64_t from_ns = plot.span.from_ns + column * cell_ns;
    if (series->count == 0 || (plot.frame && from_ns >= plot.frame->model->span.to_ns))
        return NAN;
    int64_t last_ns = series->times_ns[series->count - 1];
    return trend_series_at(series, CLAMP(last_ns, from_ns + 1, from_ns + cell_ns));
}

void plot_range(struct plot plot, double *low_bytes, double *high_bytes)
{
    *low_bytes = *high_bytes = NAN;
    for (int column = 0; column < plot.width; column++) {
        double bytes = cell_bytes(plot, column);
        *low_bytes = is_unknown(*low_bytes) || bytes < *low_bytes ? bytes : *low_bytes;
        *high_bytes = is_unknown(*high_bytes) || bytes > *high_bytes ? bytes : *high_bytes;
    }
}

void draw_plot(struct pen *pen, struct plot plot)
{
    /* The top eighth stays empty, so that neighbouring rows do not run together. */
    double eighth = 1 / (8.0 * plot.height), low, high;
    plot_range(plot, &low, &high);
    for (int column = 0; column < plot.width; column++) {
        double share =
            eighth + (cell_bytes(plot, column) - low) * (1 - 2 * eighth) / MAX(high - low, 1);
        pen_glyph(pen, plot.style | (plot.frame ? shade_at(plot.frame, column) : 0),
                  pen_column_glyph(is_unknown(share) ? 0 : share, plot.row, plot.height));
    }
}

void place_list(struct heap_list *list, const struct panel *panel, int spare_lines, size_t at,
                size_t count)
{
    size_t lines = (size_t)MAX(panel_lines_left(panel) - spare_lines, 1);
    list->first = MIN(list->first, MIN(at, count - MIN(count, lines)));
    if (at >= list->first + lines)
        list->first = at + 1 - lines;
    list->rows = (struct area){panel->area.x, panel->area.y + panel->line, panel->area.width,
                               (int)MIN(lines, count)};
}

int growth_panel_lines(const struct frame *frame, int screen_lines)
{
    frame->view->heap.offered_pid = 0; /* until the panel is drawn */
    if (screen_lines < 18 || growth_unavailable(&frame->model->facts))
        return 0;
    struct event key = event_make(FACT_HEAP_TARGET, 0, 0);
    key.heap_target.id = TARGET_PRIVATE_MEMORY + 1;
    bool has_both = frame->status->is_live && fact_find(&frame->model->facts, &key);
    return CLAMP(screen_lines / 8, has_both ? 3 : 2, 6); /* the traced one and the suspect */
}

static void draw_culprit(struct pen *pen, const struct growth *growth,
                         const struct process_growth *process)
{
    const struct heap_growth *heap = &process->heap;
    struct culprit culprit = find_culprit(growth, process);
    char text[TEXT_LIMIT_BYTES];
    struct call_stack calls;
    if (culprit.kind == CULPRIT_FUNCTION) {
        brief_stack_of(growth->facts, heap->target, culprit.stack->id, &calls);
        call_stack_describe(&calls, text, sizeof text);
        pen_text(pen, GREY, culprit.stack->kind == STACK_KIND_MAPPING ? "maps: " : "heap: ");
        pen_left(pen, pen_room(pen), PLAIN, text);
    } else if (culprit.kind == CULPRIT_UNTRACED) {
        const char *reason = heap_words_untraced(heap).brief;
        pen_left(pen, MIN(pen_text_width("mostly untraced"), pen_room(pen)), PLAIN,
                 "mostly untraced");
        if (pen_text_width(": likely ") + pen_text_width(reason) <= pen_room(pen))
            pen_print(pen, GREY, ": likely %s", reason);
    } else {
        pen_left(pen, pen_room(pen), GREY,
                 culprit.kind == CULPRIT_SPREAD ? "several stacks"
                 : heap->has_turnover           ? "may be turnover"
                 : !heap->target
                     ? growth_is_in_shared_memory(process) ? "in shared memory" : "heap: not traced"
                 : is_unknown(heap->outstanding.bytes_per_s) ? "heap: nothing yet"
                                                             : "no stack grows");
    }
}

static void draw_grower(const struct frame *frame, struct pen pen, const struct growth *growth,
                        const struct process_growth *process, struct span span, bool is_private)
{
    const struct trend *trend = growth_process_trend(process);
    int room = pen_room(&pen);
    struct byte_series series;
    growth_process_series(growth, process, &series);
    pen_left(&pen, CLAMP(room / 8, 12, 24), PLAIN, process_title(frame->model, process).text);
    pen_print(&pen, GREY, "%7u ", (unsigned)process->pid);
    draw_plot(&pen, (struct plot){&series, span, CLAMP(room / 10, 8, 32), 0, 1,
                                  style_of_trend(trend), NULL});
    pen_right(&pen, GROWTH_WIDTH, PLAIN, heap_words_growth(trend->bytes_per_s).text);
    pen.x++;
    pen_left(&pen, SHAPE_WIDTH - 2, process->has_ended ? GREY : style_of_trend(trend),
             process->has_ended ? "ended" : trend_shape_name(trend->shape));
    pen_right(&pen, BYTES_WIDTH - 1, PLAIN, format_process_size(process, is_private).text);
    pen.x += 2;
    draw_culprit(&pen, growth, process);
}

/* The traced process that must be in sight, unless the suspect is one. */
static const struct process_growth *traced_beside(const struct growth *growth,
                                                  const struct process_growth *suspect)
{
    if (suspect && suspect->prominence == PROMINENCE_FIRST)
        return NULL;
    ARRAY_EACH (process, &growth->processes)
        if (process->prominence == PROMINENCE_FIRST)
            return process;
    return NULL;
}

void draw_growth_panel(struct frame *frame, struct panel *panel)
{
    struct span span = heap_span(frame->view, frame->model, NULL, 0);
    const struct growth *growth = model_growth(frame->model, span);
    const struct process_growth *suspect = prime_suspect(frame->model, growth);
    bool is_private = growth->processes.count == 0;
    ARRAY_EACH (process, &growth->processes)
        is_private |= process->memory.sample_count > 0;
    bool is_known = false;
    char offer[sizeof(struct word) + 32] = "";
    if (is_suspicious(suspect) && !suspect->heap.target && frame->status->is_live &&
        !frame->status->file_name) {
        frame->view->heap.offered_pid = suspect->pid;
        frame->view->heap.offered_born_s = suspect->born_s;
        text_append(offer, sizeof offer, "; h traces %s",
                    process_title(frame->model, suspect).text);
    }
    panel_title(panel, "Memory growth: %s over %s%s", is_private ? "processes" : "live heap",
                format_length(span_length_ns(span)).text, offer);
    const struct process_growth *traced = traced_beside(growth, suspect);
    if (traced)
        draw_grower(frame, panel_line(panel), growth, traced, span, is_private);
    if (suspect && panel_lines_left(panel) > 0)
        draw_grower(frame, panel_line(panel), growth, suspect, span, is_private);
    ARRAY_EACH (process, &growth->processes) {
        bool grows = growth_process_trend(process)->bytes_per_s > 0;
        is_known |= !is_unknown(growth_process_trend(process)->bytes_per_s);
        if (grows && !is_own_process(frame->model, process) && process != suspect &&
            process != traced && prominence_in(frame->view, process) != PROMINENCE_LAST &&
            !process->is_earlier_trace && panel_lines_left(panel) > 0)
            draw_grower(frame, panel_line(panel), growth, process, span, is_private);
    }
    if (panel->line == 1)
        panel_wrap(panel, 0, GREY,
                   is_known ? "No process keeps growing." : "Growth needs three readings.");
}
