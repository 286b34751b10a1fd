#include "views/screens/dump/panels.h"

#include "views/model/dump/dump.h"
#include "views/screens/frame/focus.h"
#include "views/text/dump_words.h"
#include "views/text/symbol_words.h"

#include <inttypes.h>

enum { PANEL_WIDTH = 48, PANEL_LINES = 8 };

static void draw_threads(struct panel *panel, const struct dump_row *row, bool runs_idle)
{
    const char *next = row->cells[COLUMN_NEXT_THREAD];
    panel_item(panel, "current", "%s%s", row->cells[COLUMN_CURRENT_THREAD],
               runs_idle ? " (idle)" : "");
    panel_item(panel, "next", "%s", next[0] ? next : "none");
    if (!runs_idle)
        panel_item(panel, "idle", "%s", row->cells[COLUMN_IDLE_THREAD]);
}

static void draw_edges(struct panel *panel, const char *name, struct dump_cpus set)
{
    char list[120];
    dump_cpus_text(&set, list, sizeof list);
    if (set.count > 0)
        panel_item(panel, name, "%s%s", list, set.is_complete ? "" : ", and perhaps others");
}

/* A name cannot wrap, so it must fit beside its label. */
static void draw_place(struct panel *panel, const char *place, const char *line)
{
    enum { LABEL_WIDTH = 13 };
    struct place_name fitted = symbol_words_fit(place, panel->area.width - LABEL_WIDTH, "…");
    panel_item(panel, "stood at", line[0] ? "%s (%s)" : "%s", fitted.text, line);
}

static void draw_selected_cpu(const struct frame *frame, struct panel *panel, const void *context)
{
    (void)context;
    struct model *model = frame->model;
    unsigned cpu = frame->view->lane;
    struct dump_cpus waiting = dump_cpus_with(model, TRAIT_WAITS);
    struct dump_row row = dump_table_row(model, cpu, &waiting);
    struct item ticks = dump_cpu_item(model, cpu, ITEM_WATCHDOG_TICKS),
                ip = dump_cpu_item(model, cpu, ITEM_IP);
    char place[200];
    panel_title(panel, "CPU %u%s", cpu,
                dump_cpu_item(model, cpu, ITEM_CLOCK_OWNER).value ? ", the clock's owner" : "");
    if (!dump_cpu_trait(model, cpu, TRAIT_CAPTURED).value) {
        panel_wrap(panel, 0, GREY, "The dump does not hold this processor.");
        return;
    }
    draw_threads(panel, &row, dump_cpu_trait(model, cpu, TRAIT_IDLE_THREAD).value);
    draw_edges(panel, "waits on", dump_ipi_targets(model, cpu));
    draw_edges(panel, "awaited by", dump_ipi_senders(model, cpu, &waiting));
    if (ticks.value > 0)
        panel_item(panel, "watchdog", "%" PRIu64 " of %" PRIu64 " ticks", ticks.value,
                   dump_cpu_item(model, cpu, ITEM_WATCHDOG_PERIOD_TICKS).value);
    if (dump_cpu_item(model, cpu, ITEM_SILENT_NS).known)
        panel_item(panel, "silent", "for %s", row.cells[COLUMN_SILENT]);
    dump_table_place_text(model, ip, place, sizeof place);
    draw_place(panel, ip.known ? place : row.cells[COLUMN_PLACE], row.cells[COLUMN_LINE]);
    panel_item(panel, "target", "%s", row.cells[COLUMN_TARGET]);
    if (dump_cpu_trait(model, cpu, TRAIT_PARKED).known)
        panel_item(panel, "parked", "%s", row.cells[COLUMN_PARKED][0] ? "yes" : "no");
}

/* The selected processor if it has samples, else the first that has, else the count of them all. */
static unsigned sampled_cpu(const struct frame *frame)
{
    unsigned cpu = 0;
    if (dump_cpu_item(frame->model, frame->view->lane, ITEM_STACK_SAMPLES).known)
        return frame->view->lane;
    while (cpu < dump_cpu_count(frame->model) &&
           !dump_cpu_item(frame->model, cpu, ITEM_STACK_SAMPLES).known)
        cpu++;
    return cpu;
}

static void draw_about(const struct frame *frame, struct panel *panel, const void *context)
{
    (void)context;
    static const char *const origins[OFFSET_ORIGIN_COUNT] = {
        "the dump's own only", "built in; match the dump", "the kernel's symbols"};
    const struct model *model = frame->model;
    const char *format = dump_words_item_name(model, ITEM_FORMAT),
               *machine = dump_words_item_name(model, ITEM_MACHINE);
    struct item when = dump_item(model, ITEM_UNIX_NS);
    size_t modules = dump_row_count(model, ITEM_MODULE_BASE, 0);
    panel_title(panel, "This dump");
    panel_item(panel, "kind", "%s%s%s", format ? format : "header only", machine ? ", " : "",
               machine ? machine : "");
    if (when.known)
        panel_item(panel, "written", "%s UTC", format_date(dump_item_ns(when) / NS_PER_S).text);
    if (dump_words_item_name(model, ITEM_OFFSET_ORIGIN))
        panel_item(panel, "offsets", "%s", origins[dump_item(model, ITEM_OFFSET_ORIGIN).value]);
    panel_item(panel, "modules", modules ? "%zu" : "-", modules);
    if (frame->machine->state_count > 0)
        panel_item(panel, "C-states", "%u; see the Idle screen", frame->machine->state_count);
    else
        panel_item(panel, "C-states", "not in this dump");
}

static void draw_samples(const struct frame *frame, struct panel *panel, const void *context)
{
    const struct model *model = frame->model;
    unsigned cpu = sampled_cpu(frame);
    uint64_t samples = dump_cpu_item(model, cpu, ITEM_STACK_SAMPLES).value;
    LIST_EACH_LINE (line, context, panel->grid) {
        struct item module = dump_item_at(model, ITEM_SAMPLES_WITH_MODULE, cpu, line.item);
        double innermost =
            (double)dump_item_at(model, ITEM_SAMPLES_INNERMOST, cpu, line.item).value /
            (double)samples;
        list_cell(&line, PLAIN, module.text);
        list_cell(&line, PLAIN, format_percent(100 * (double)module.value / (double)samples).text);
        list_cell(&line, PLAIN, format_percent(100 * innermost).text);
        struct pen bar = list_cell_pen(&line);
        pen_bar(&bar, pen_room(&bar), YELLOW, innermost <= 1 ? innermost : 0);
    }
    list_draw(
        context, panel,
        format_word("CPU %u: %" PRIu64 " watchdog sample%s", cpu, samples, plural(samples)).text,
        "");
}

static void place_samples(struct view *view, const struct frame *frame, struct dump_panels *self,
                          struct area area)
{
    static const struct list_column columns[] = {{"module", 15, .kind = LIST_LEFT},
                                                 {"on stack%", .width = 9},
                                                 {"innermost%", .width = 12},
                                                 {"", LIST_REST, LIST_CHART, .gap = 1}};
    size_t count = dump_row_count(frame->model, ITEM_SAMPLES_WITH_MODULE, sampled_cpu(frame));
    list_fill(&self->samples, &(struct list_items){.count = count});
    list_place(&self->samples, area, 0, columns, COUNT_OF(columns));
    focus_offer(view, frame, &self->samples);
    view_place(view, area, draw_samples, &self->samples);
}

static void draw_stack(const struct frame *frame, struct panel *panel, const void *context)
{
    const struct dump_panels *self = context;
    unsigned cpu = sampled_cpu(frame);
    uint64_t samples = dump_cpu_item(frame->model, cpu, ITEM_COMMONEST_SAMPLES).value;
    LIST_EACH_LINE (line, &self->stack, panel->grid) {
        const struct dump_frame *row = &self->frames.items[line.item];
        struct pen pen = list_cell_pen(&line);
        struct place_name place = symbol_words_fit(row->place.text, pen_room(&pen), "…");
        pen_left(&pen, pen_text_width(place.text), PLAIN, place.text);
        pen_left(&pen, MIN(2, pen_room(&pen)), PLAIN, "");
        pen_left(&pen, pen_room(&pen), GREY, row->line);
    }
    list_draw(
        &self->stack, panel,
        format_word("CPU %u: commonest stack, %" PRIu64 " sample%s", cpu, samples, plural(samples))
            .text,
        "");
}

static void place_stack(struct view *view, const struct frame *frame, struct dump_panels *self,
                        struct area area)
{
    static const struct list_column column = {"innermost first", LIST_REST, .kind = LIST_LEFT};
    dump_table_commonest_stack(frame->model, sampled_cpu(frame), &self->frames);
    list_fill(&self->stack, &(struct list_items){.count = self->frames.count});
    list_place(&self->stack, area, 0, &column, 1);
    focus_offer(view, frame, &self->stack);
    view_place(view, area, draw_stack, self);
}

static bool has_session_on_timeline(const struct model *model, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (dump_item_at(model, ITEM_SESSION_ON_TIMELINE, 0, i).value)
            return true;
    return false;
}

static void draw_sessions(const struct frame *frame, struct panel *panel, const void *context)
{
    const struct model *model = frame->model;
    const struct list *list = context;
    LIST_EACH_LINE (line, list, panel->grid) {
        list_cell(&line, PLAIN, dump_item_at(model, ITEM_SESSION_BUFFERS, 0, line.item).text);
        list_cell(
            &line, PLAIN,
            format_word("%" PRIu64, dump_item_at(model, ITEM_SESSION_RECORDS, 0, line.item).value)
                .text);
        list_cell(&line, CYAN,
                  dump_item_at(model, ITEM_SESSION_ON_TIMELINE, 0, line.item).value ? "*" : "");
    }
    list_draw(list, panel, "ETW in the dump", "");
    if (has_session_on_timeline(model, list->item_count))
        panel_wrap(panel, 0, GREY,
                   format_word("* its %s are on the timeline",
                               format_length(span_length_ns(model->span)).text)
                       .text);
}

static void place_sessions(struct view *view, const struct frame *frame, struct dump_panels *self,
                           struct area area)
{
    enum { COUNT_WIDTH = 8 };
    const struct list_column columns[] = {
        {"session", MAX(area.width - COUNT_WIDTH - 3, 0), .kind = LIST_LEFT},
        {"records", .width = COUNT_WIDTH},
        {"", .width = 1}};
    size_t count = dump_row_count(frame->model, ITEM_SESSION_BUFFERS, 0);
    struct area rows = area;
    area_take_bottom(&rows, area.height > 3 && has_session_on_timeline(frame->model, count));
    list_fill(&self->sessions, &(struct list_items){.count = count});
    list_place(&self->sessions, rows, 0, columns, COUNT_OF(columns));
    focus_offer(view, frame, &self->sessions);
    view_place(view, area, draw_sessions, &self->sessions);
}

enum dump_panel { PANEL_CPU, PANEL_SAMPLES, PANEL_ABOUT, PANEL_SESSIONS, PANEL_STACK, PANEL_COUNT };

static void place_panel(struct view *view, const struct frame *frame, struct dump_panels *self,
                        enum dump_panel which, struct area area)
{
    if (which == PANEL_SAMPLES)
        place_samples(view, frame, self, area);
    else if (which == PANEL_STACK)
        place_stack(view, frame, self, area);
    else if (which == PANEL_SESSIONS)
        place_sessions(view, frame, self, area);
    else
        view_place(view, area, which == PANEL_CPU ? draw_selected_cpu : draw_about, NULL);
}

/* The selected processor keeps the first place while there is another; `d` turns the rest. */
bool dump_panels_place(struct view *view, const struct frame *frame, struct dump_panels *self,
                       struct area area)
{
    enum dump_panel offered[PANEL_COUNT];
    int count = 0, next = 0;
    bool has_cpu = dump_cpus_with(frame->model, TRAIT_CAPTURED).count > 0;
    if (has_cpu)
        offered[count++] = PANEL_CPU;
    if (sampled_cpu(frame) < dump_cpu_count(frame->model))
        offered[count++] = PANEL_SAMPLES;
    offered[count++] = PANEL_ABOUT;
    if (dump_item(frame->model, ITEM_SESSION_BUFFERS).known)
        offered[count++] = PANEL_SESSIONS;
    if (dump_cpu_item(frame->model, sampled_cpu(frame), ITEM_COMMONEST_SAMPLES).known)
        offered[count++] = PANEL_STACK;

    int across = area.width < 76 ? 1 : MIN(MAX(area.width / PANEL_WIDTH, 2), count);
    int fixed = across > 1 && has_cpu, turning = count - fixed;
    if (fixed)
        place_panel(view, frame, self, PANEL_CPU, view_take_left(view, &area, area.width / across));
    for (int columns_left = across - fixed; columns_left > 0; columns_left--) {
        struct area column = view_take_left(view, &area, area.width / columns_left);
        bool stacks = column.height >= 2 * PANEL_LINES && turning - next > columns_left;
        for (int rows_left = 1 + stacks; rows_left > 0 && next < turning; rows_left--)
            place_panel(view, frame, self,
                        offered[fixed + screen_turned(self->turn + next++, turning)],
                        area_take_top(&column, column.height / rows_left));
    }
    return turning > 1 && area.height > 0;
}

void dump_panels_free(struct dump_panels *self)
{
    list_free(&self->samples);
    list_free(&self->stack);
    list_free(&self->sessions);
    ARRAY_FREE(&self->frames);
}
