#include "views/screens/heap/process_list.h"

#include "decode/support/text.h"
#include "views/screens/frame/focus.h"
#include "views/screens/frame/ruler.h"
#include "views/screens/frame/window.h"
#include "views/screens/heap/plot.h"
#include "views/screens/heap/process.h"
#include "views/text/heap_words.h"

enum { PID_WIDTH = 8, TRACING_WIDTH = 8 };

struct process_items {
    const struct frame *frame;
    const struct process_list *self;
};

static const struct process_growth *process_at(const void *context, size_t item)
{
    return &((const struct process_items *)context)->self->growth->processes.items[item];
}

/* Its upper half is the pid. */
uint64_t process_list_key(const struct process_growth *process)
{
    return (uint64_t)process->pid << 32 |
           (process->is_earlier_trace ? ~process->heap.target : process->born_s);
}

static uint64_t key_of(const void *context, size_t item)
{
    return process_list_key(process_at(context, item));
}

static bool matches(const void *context, size_t item, const char *filter)
{
    const struct process_growth *process = process_at(context, item);
    return text_contains_ignoring_case(process->name, filter) ||
           strcmp(format_word("%u", (unsigned)process->pid).text, filter) == 0;
}

static bool is_blank(const void *context, size_t column, size_t item)
{
    const struct process_growth *process = process_at(context, item);
    const struct trend *trend = growth_process_trend(process);
    bool is_private = ((const struct process_items *)context)->self->is_private;
    switch (column) {
    case PROCESS_NAME: return !process->name[0];
    case PROCESS_GROWTH: return is_unknown(trend->bytes_per_s);
    case PROCESS_CHANGE: return trend->sample_count < 2;
    case PROCESS_SIZE: return (is_private ? &process->memory : trend)->sample_count == 0;
    default: return false;
    }
}

static int compare(const void *context, size_t column, size_t one, size_t other)
{
    const struct process_growth *a = process_at(context, one), *b = process_at(context, other);
    switch (column) {
    case PROCESS_NAME: return text_compare_ignoring_case(a->name, b->name);
    case PROCESS_PID: return ORDER(a->pid, b->pid);
    case PROCESS_CHANGE:
        return heap_order_by_change(growth_process_trend(a), growth_process_trend(b));
    default: return heap_order_by_size(growth_process_trend(a), growth_process_trend(b));
    }
}

static int prominence_of(const void *context, size_t item)
{
    const struct process_items *items = context;
    return (int)process_prominence(items->frame->view, process_at(context, item));
}

/* Another row of the chosen pid, or else the most telling process. */
static int fitness_of(const void *context, size_t item)
{
    const struct process_items *items = context;
    const struct process_growth *process = process_at(context, item);
    const struct list *list = &items->self->list;
    if (list->has_key && list->key >> 32 == process->pid)
        return 4 + !process->is_earlier_trace;
    if (process->prominence == PROMINENCE_FIRST)
        return 2 + !is_unknown(process->heap.outstanding.bytes_per_s);
    return !process_is_own(items->frame->model, process);
}

static bool is_of_linux(const struct frame *frame)
{
    const struct fact *capture = fact_single(&frame->model->facts, FACT_CAPTURE, 0);
    return capture && capture->event.capture.system == SYSTEM_LINUX;
}

static void choose_columns(const struct frame *frame, struct process_list *self, int width)
{
    bool ranks_change = list_is_sorted_by(&self->list, PROCESS_CHANGE),
         is_linux = is_of_linux(frame);
    struct list_column columns[PROCESS_COLUMN_COUNT] = {
        [PROCESS_NAME] = {"process", CLAMP(width / 6, 10, 26) + 1, LIST_LEFT, .order = "name"},
        [PROCESS_PID] = {"pid", PID_WIDTH, .order = "pid"},
        [PROCESS_TIMELINE] = {"", 0, LIST_CHART, .gap = 1},
        [PROCESS_GROWTH] = {"growth", GROWTH_WIDTH, .order = "growth"},
        [PROCESS_CHANGE] = {"change", width >= 110 || ranks_change ? BYTES_WIDTH : 0,
                            .order = "change"},
        [PROCESS_SIZE] = {is_linux ? "memory" : "private", width >= 56 ? BYTES_WIDTH : 0,
                          .order = "size"},
        [PROCESS_SHARED] = {"shared", .width = width >= 120 && is_linux ? BYTES_WIDTH : 0},
        [PROCESS_DATA] = {"data", .width = width >= 150 && is_linux ? BYTES_WIDTH : 0},
        [PROCESS_SHAPE] = {"shape", width >= 70 + 20 * ranks_change ? SHAPE_WIDTH - 2 : 0,
                           LIST_LEFT, .gap = 2},
        [PROCESS_TRACING] = {"heap", width >= 90 + 10 * ranks_change ? TRACING_WIDTH - 1 : 0,
                             LIST_LEFT, .gap = 1},
    };
    int room = width - 2 - columns[PROCESS_TIMELINE].gap;
    for (size_t i = 0; i < PROCESS_COLUMN_COUNT; i++)
        room -= columns[i].width > 0 ? columns[i].gap + columns[i].width : 0;
    columns[PROCESS_TIMELINE].width = MAX(room, 1);
    memcpy(self->columns, columns, sizeof columns);
}

static const struct process_growth *process_on(const struct process_list *self,
                                               const struct list_row *row)
{
    return &self->growth->processes.items[row->item];
}

void process_list_fill(struct view *view, struct frame *frame, struct process_list *self, int width)
{
    struct model *model = frame->model;
    struct list *list = &self->list;
    choose_columns(frame, self, width);
    window_place(view, model, 2 + self->columns[PROCESS_NAME].width + PID_WIDTH,
                 self->columns[PROCESS_TIMELINE].width);
    self->course =
        model_growth(model, span_overlap(window_span(view), history_span(&model->history)));
    self->growth = model_growth(
        model, heap_span(view, model, frame->figures_label, sizeof frame->figures_label));
    list->keeps_cursor = true;
    list_fill(list, &(struct list_items){&(struct process_items){frame, self},
                                         self->growth->processes.count, .key = key_of,
                                         .matches = matches, .compare = compare,
                                         .given_order = PROCESS_GROWTH, .is_blank = is_blank,
                                         .group = prominence_of, .fitness = fitness_of});
    self->has_selected = list->rows.count > 0;
    if (self->has_selected)
        self->selected = self->growth->processes.items[list_item(list)];
    self->is_private = list->rows.count == 0;
    ARRAY_EACH (row, &list->rows)
        self->is_private |= process_on(self, row)->memory.sample_count > 0;
    if (!self->is_private)
        self->columns[PROCESS_SIZE].title = "held";
}

const struct process_growth *process_list_selected(const struct process_list *self)
{
    return self->has_selected ? &self->selected : NULL;
}

static const char *tracing_state(const struct process_growth *process)
{
    if (!process->heap.target)
        return "";
    return process->heap.state == HEAP_STOPPED ? "stopped" : "traced";
}

static void draw_process(const struct frame *frame, const struct process_list *self,
                         struct list_line *line)
{
    const struct process_growth *process = &self->growth->processes.items[line->item];
    const struct trend *trend = growth_process_trend(process);
    unsigned style = process->has_ended || trend->shape == SHAPE_FLAT ? GREY : PLAIN;
    struct byte_series series;
    growth_process_series(self->course, process, &series);

    list_cell(line, process->has_ended ? GREY : PLAIN, process_title(frame->model, process).text);
    list_cell(line, GREY, format_word("%u", (unsigned)process->pid).text);
    struct pen pen = list_cell_pen(line);
    plot_draw(&pen, (struct plot){&series, window_span(frame->view), pen_room(&pen), 0, 1,
                                  plot_style(trend), frame});
    list_cell(line, style, heap_words_growth(trend->bytes_per_s).text);
    list_cell(line, style, heap_words_change(trend).text);
    list_cell(line, style, process_format_size(process, self->is_private).text);
    list_cell(line, growth_is_in_shared_memory(process) ? plot_style(trend) : style,
              process->shared_memory.sample_count > 0
                  ? format_bytes((uint64_t)process->shared_memory.bytes).text
                  : "-");
    list_cell(line, style, process->data_bytes ? format_bytes(process->data_bytes).text : "-");
    list_cell(line, process->has_ended ? GREY : plot_style(trend),
              process->has_ended ? "ended" : trend_shape_name(trend->shape));
    list_cell(line, CYAN, tracing_state(process));
}

static void draw_processes(const struct frame *frame, struct panel *panel, const void *context)
{
    const struct process_list *self = context;
    const struct list *list = &self->list;
    size_t count = 0, ended = 0;
    char title[128] = "";
    ARRAY_EACH (row, &list->rows) {
        const struct process_growth *process = process_on(self, row);
        count += !process->is_earlier_trace;
        ended += !process->is_earlier_trace && process->has_ended;
    }
    text_append(title, sizeof title, "%s: %zu process%s%s",
                !self->is_private    ? "Live heap"
                : is_of_linux(frame) ? "Process memory, not live heap"
                                     : "Private memory, not live heap",
                count, count == 1 ? "" : "es",
                ended ? format_word(" (%zu ended)", ended).text : "");
    LIST_EACH_LINE (line, list, panel->grid)
        draw_process(frame, self, &line);
    list_draw(list, panel, title, "No memory was read in this time.");
    if (list->rows.count == 0 || list->body.height == 0)
        return;
    ruler_draw(frame, window_pen(frame->view, (struct pen){panel->grid, .y = list->body.y - 1}));
    ruler_draw_markers(frame, window_pen(frame->view, panel_line(panel)));
}

void process_list_place(struct view *view, const struct frame *frame, struct process_list *self,
                        struct area area)
{
    struct area rows = area, timeline = area;
    area_take_bottom(&rows, area.height > PROCESS_LIST_OWN_LINES); /* for the markers */
    list_place(&self->list, rows, 0, self->columns, PROCESS_COLUMN_COUNT);
    area_take_top(&timeline, 1);
    view->layout.timeline.y = timeline.y;
    window_extend(view,
                  area_take_top(&timeline, (int)(list_end(&self->list) - self->list.first) + 2));
    focus_offer(view, frame, &self->list);
    view_place(view, area, draw_processes, self);
}
