/* The Dump screen's panels. */
#include "views/screens/dump/screen.h"

#include "decode/support/text.h"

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

static void draw_selected_cpu(struct frame *frame, struct panel *panel)
{
    struct model *model = frame->model;
    unsigned cpu = frame->view->lane;
    struct dump_cpus waiting = dump_cpus_with(model, TRAIT_WAITS);
    struct dump_row row = dump_table_row(model, cpu, &waiting);
    struct item ticks = dump_cpu_item(model, cpu, ITEM_WATCHDOG_TICKS),
                ip = dump_cpu_item(model, cpu, ITEM_IP);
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
    panel_item(panel, "stood at", "%s", ip.text[0] ? ip.text : row.cells[COLUMN_PLACE]);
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

static void draw_stack_samples(struct frame *frame, struct panel *panel)
{
    enum { NAME_WIDTH = 15, SHARE_WIDTH = 10 };
    unsigned cpu = sampled_cpu(frame);
    uint64_t samples = dump_cpu_item(frame->model, cpu, ITEM_STACK_SAMPLES).value;
    struct item module;
    panel_title(panel, "CPU %u: %" PRIu64 " watchdog sample%s", cpu, samples, plural(samples));
    struct pen pen = panel_line(panel);
    pen_left(&pen, NAME_WIDTH, GREY, "module");
    pen_right(&pen, SHARE_WIDTH - 1, GREY, "on stack%");
    pen_right(&pen, SHARE_WIDTH + 2, GREY, "innermost%");
    for (size_t i = 0;
         (module = dump_item_at(frame->model, ITEM_SAMPLES_WITH_MODULE, cpu, i)).known; i++) {
        double innermost =
            (double)dump_item_at(frame->model, ITEM_SAMPLES_INNERMOST, cpu, i).value /
            (double)samples;
        pen = panel_line(panel);
        pen_left(&pen, NAME_WIDTH, PLAIN, module.text);
        pen_right(&pen, SHARE_WIDTH - 1, PLAIN,
                  format_percent(100 * (double)module.value / (double)samples).text);
        pen_right(&pen, SHARE_WIDTH + 2, PLAIN, format_percent(100 * innermost).text);
        pen.x++;
        pen_bar(&pen, pen_room(&pen), YELLOW, innermost <= 1 ? innermost : 0);
    }
}

static void draw_about(struct frame *frame, struct panel *panel)
{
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

static void draw_sessions(struct frame *frame, struct panel *panel)
{
    enum { COUNT_WIDTH = 8 };
    const struct model *model = frame->model;
    struct item status;
    panel_title(panel, "ETW in the dump");
    struct pen pen = panel_line(panel);
    pen_left(&pen, pen_room(&pen) - COUNT_WIDTH, GREY, "session");
    pen_right(&pen, COUNT_WIDTH, GREY, "records");
    for (size_t i = 0; (status = dump_item_at(model, ITEM_SESSION_BUFFERS, 0, i)).known; i++) {
        pen = panel_line(panel);
        pen_left(&pen, pen_room(&pen) - COUNT_WIDTH, PLAIN, status.text);
        pen_right(
            &pen, COUNT_WIDTH, PLAIN,
            format_word("%" PRIu64, dump_item_at(model, ITEM_SESSION_RECORDS, 0, i).value).text);
        if (dump_item_at(model, ITEM_SESSION_ON_TIMELINE, 0, i).value)
            panel_wrap(panel, 2, GREY,
                       format_word("its %s are on the timeline",
                                   format_length(span_length_ns(model->span)).text)
                           .text);
    }
}

/* The selected processor keeps the first place while there is another; `d` turns the rest. */
void draw_dump_details(struct frame *frame, struct area area)
{
    void (*offered[4])(struct frame *, struct panel *);
    unsigned count = 0, next = 0;
    bool has_cpu = dump_cpus_with(frame->model, TRAIT_CAPTURED).count > 0;
    if (has_cpu)
        offered[count++] = draw_selected_cpu;
    if (sampled_cpu(frame) < dump_cpu_count(frame->model))
        offered[count++] = draw_stack_samples;
    offered[count++] = draw_about;
    if (dump_item(frame->model, ITEM_SESSION_BUFFERS).known)
        offered[count++] = draw_sessions;

    int across = area.width < 76 ? 1 : MIN(MAX(area.width / PANEL_WIDTH, 2), (int)count);
    unsigned fixed = across > 1 && has_cpu, turning = count - fixed;
    for (int columns_left = across; columns_left > 0; columns_left--) {
        struct panel column = take_left(frame, &area, area.width / columns_left);
        if (fixed && columns_left == across) {
            draw_selected_cpu(frame, &column);
            continue;
        }
        bool stacks = column.area.height >= 2 * PANEL_LINES && (int)(turning - next) > columns_left;
        for (int rows_left = 1 + stacks; rows_left > 0 && next < turning; rows_left--) {
            struct panel panel = take_top(frame, &column.area, column.area.height / rows_left);
            offered[fixed + (frame->view->detail + next++) % turning](frame, &panel);
        }
    }
}

static void draw_thread(const struct model *model, size_t row, struct pen *pen)
{
    struct item faulting = dump_item(model, ITEM_EXCEPTION_TID);
    uint64_t tid = dump_item_at(model, ITEM_THREAD_ID, 0, row).value;
    char place[160];
    dump_table_place_text(dump_thread_place(model, row), place, sizeof place);
    pen_right(pen, 6, PLAIN, format_word("%" PRIu64, tid).text);
    pen_left(pen, 2, RED | BOLD, faulting.known && faulting.value == tid ? "*" : "");
    pen_left(pen, pen_room(pen), PLAIN, place);
}

static void draw_module(const struct model *model, size_t row, struct pen *pen)
{
    struct item base = dump_item_at(model, ITEM_MODULE_BASE, 0, row);
    pen_print(pen, GREY, "%12" PRIx64 " ", base.value);
    pen_right(pen, 9, GREY, format_bytes(dump_item_at(model, ITEM_MODULE_SIZE, 0, row).value).text);
    pen->x += 2;
    pen_left(pen, pen_room(pen), PLAIN, base.text);
}

/* Returns how far the list could scroll. */
static size_t draw_list(struct frame *frame, struct panel panel, const char *title,
                        const char *columns, enum dump_item item,
                        void (*draw_row)(const struct model *, size_t, struct pen *))
{
    struct pen title_pen = panel_title(&panel, "%s", title), pen = panel_line(&panel);
    size_t count = dump_row_count(frame->model, item, 0);
    size_t lines = MIN((size_t)MAX(panel_lines_left(&panel), 0), count);
    size_t first = MIN(frame->view->first_row, count - lines);
    pen_text(&pen, GREY, count > 0 ? columns : "None can be read.");
    draw_rows_in_sight(title_pen, first, first + lines, count);
    for (size_t row = first; row < first + lines; row++) {
        pen = panel_line(&panel);
        draw_row(frame->model, row, &pen);
    }
    return count - lines;
}

void draw_process(struct frame *frame, struct area area)
{
    struct view *view = frame->view;
    struct item when = dump_item(frame->model, ITEM_UNIX_NS);
    const char *machine = dump_words_item_name(frame->model, ITEM_MACHINE);
    char title[SENTENCE_BYTES];
    dump_words_title(frame->model, title);
    if (machine)
        text_append(title, sizeof title, ", %s", machine);
    if (when.known)
        text_append(title, sizeof title, ", %s UTC",
                    format_date(dump_item_ns(when) / NS_PER_S).text);
    struct panel panel = take_top(frame, &area, 1);
    panel_wrap(&panel, 0, GREY, title);

    view->rows.rows.count = 0; /* so that a click selects no processor */
    view->layout.row_lines = MAX(area.height - 2, 0);
    size_t threads =
        draw_list(frame, take_left(frame, &area, MIN(area.width * 9 / 20, PANEL_WIDTH)), "Threads",
                  "thread  stood at", ITEM_THREAD_ID, draw_thread);
    size_t modules = draw_list(frame, take_left(frame, &area, area.width), "Modules",
                               "        base      size  name", ITEM_MODULE_BASE, draw_module);
    view->first_row = MIN(view->first_row, MAX(threads, modules));
}
