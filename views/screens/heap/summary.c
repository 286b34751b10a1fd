#include "views/screens/heap/summary.h"

#include "decode/support/text.h"
#include "views/model/heap/stacks.h"
#include "views/screens/heap/headline.h"
#include "views/screens/heap/plot.h"
#include "views/screens/heap/process.h"
#include "views/text/heap_words.h"

int heap_summary_lines(const struct frame *frame, int screen_lines)
{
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
    struct culprit culprit = heap_find_culprit(growth, process);
    char text[TEXT_LIMIT_BYTES];
    struct call_stack calls;
    if (culprit.kind == CULPRIT_FUNCTION) {
        heap_stack_of(growth, heap->target, culprit.stack->id, &calls);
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
    plot_draw(&pen,
              (struct plot){&series, span, CLAMP(room / 10, 8, 32), 0, 1, plot_style(trend), NULL});
    pen_right(&pen, GROWTH_WIDTH, PLAIN, heap_words_growth(trend->bytes_per_s).text);
    pen.x++;
    pen_left(&pen, SHAPE_WIDTH - 2, process->has_ended ? GREY : plot_style(trend),
             process->has_ended ? "ended" : trend_shape_name(trend->shape));
    pen_right(&pen, BYTES_WIDTH - 1, PLAIN, process_format_size(process, is_private).text);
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

static void draw_summary(const struct frame *frame, struct panel *panel, const void *context)
{
    const struct heap_summary *self = context;
    const struct growth *growth = self->growth;
    const struct process_growth *suspect = self->suspect;
    struct span span = self->span;
    bool is_private = growth->processes.count == 0;
    ARRAY_EACH (process, &growth->processes)
        is_private |= process->memory.sample_count > 0;
    bool is_known = false;
    char offer[sizeof(struct word) + 32] = "";
    if (frame->view->layout.offer.kind == SUBJECT_PROCESS)
        text_append(offer, sizeof offer, "; h traces %s",
                    process_title(frame->model, suspect).text);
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
        if (grows && !process_is_own(frame->model, process) && process != suspect &&
            process != traced && process_prominence(frame->view, process) != PROMINENCE_LAST &&
            !process->is_earlier_trace && panel_lines_left(panel) > 0)
            draw_grower(frame, panel_line(panel), growth, process, span, is_private);
    }
    if (panel->line == 1)
        panel_wrap(panel, 0, GREY,
                   is_known ? "No process keeps growing." : "Growth needs three readings.");
}

void heap_summary_place(struct view *view, const struct frame *frame, struct heap_summary *self,
                        struct area area)
{
    self->span = heap_span(view, frame->model, NULL, 0);
    self->growth = model_growth(frame->model, self->span);
    const struct process_growth *suspect = self->suspect =
        process_prime_suspect(frame->model, self->growth);
    if (process_is_suspicious(suspect) && !suspect->heap.target && view_is_watching(frame->status))
        view->layout.offer =
            (struct subject){SUBJECT_PROCESS, .pid = suspect->pid, .born_s = suspect->born_s};
    view_place(view, area, draw_summary, self);
}
