#include "views/screens/dump/minidump.h"

#include "decode/support/text.h"
#include "views/model/dump/dump.h"
#include "views/screens/frame/focus.h"
#include "views/text/dump_table.h"
#include "views/text/dump_words.h"
#include "views/text/symbol_words.h"

#include <inttypes.h>

/* Both lists come in the dump's own order, which has no column in sight. */
enum { THREAD_GIVEN, THREAD_ID, THREAD_MARK, THREAD_PLACE };
enum { MODULE_GIVEN, MODULE_BASE, MODULE_SIZE, MODULE_NAME };

struct thread_place {
    char text[256];
};

static uint64_t tid_of(const struct model *model, size_t item)
{
    return dump_item_at(model, ITEM_THREAD_ID, 0, item).value;
}

static struct thread_place place_of(const struct model *model, size_t item)
{
    struct thread_place place;
    dump_table_place_and_line(model, dump_thread_place(model, item), place.text, sizeof place.text);
    return place;
}

static bool thread_matches(const void *model, size_t item, const char *filter)
{
    return text_contains_ignoring_case(place_of(model, item).text, filter) ||
           strcmp(format_word("%" PRIu64, tid_of(model, item)).text, filter) == 0;
}

static bool is_thread_blank(const void *model, size_t column, size_t item)
{
    if (column != THREAD_PLACE)
        return false;
    struct thread_place place = place_of(model, item);
    return !place.text[0] || strcmp(place.text, "-") == 0;
}

static int compare_threads(const void *model, size_t column, size_t one, size_t other)
{
    return column == THREAD_ID
               ? ORDER(tid_of(model, one), tid_of(model, other))
               : text_compare_ignoring_case(place_of(model, one).text, place_of(model, other).text);
}

static bool offers_symbols(const struct model *model, struct area area)
{
    return area.height > 4 && dump_has_only_offsets(model);
}

/* The line goes before any of the name does. */
static void draw_place(struct pen pen, const struct model *model, size_t item)
{
    struct thread_place place = place_of(model, item);
    int room = pen_room(&pen);
    if (pen_text_width(place.text) > room)
        dump_table_place_text(model, dump_thread_place(model, item), place.text, sizeof place.text);
    pen_left(&pen, room, PLAIN, symbol_words_fit(place.text, room, "…").text);
}

static void draw_threads(const struct frame *frame, struct panel *panel, const void *context)
{
    struct item faulting = dump_item(frame->model, ITEM_EXCEPTION_TID);
    LIST_EACH_LINE (line, context, panel->grid) {
        uint64_t tid = tid_of(frame->model, line.item);
        line.column = THREAD_ID;
        list_cell(&line, PLAIN, format_word("%" PRIu64, tid).text);
        list_cell(&line, RED | BOLD, faulting.known && faulting.value == tid ? "*" : "");
        draw_place(list_cell_pen(&line), frame->model, line.item);
    }
    list_draw(context, panel, "Threads", "None can be read.");
    if (offers_symbols(frame->model, panel->area))
        panel_wrap(panel, 0, GREY, SYMBOLS_OFFER);
}

/* Its value is the base, and its text the name. */
static struct item module_at(const struct model *model, size_t item)
{
    return dump_item_at(model, ITEM_MODULE_BASE, 0, item);
}

static uint64_t module_bytes(const struct model *model, size_t item)
{
    return dump_item_at(model, ITEM_MODULE_SIZE, 0, item).value;
}

static bool module_matches(const void *model, size_t item, const char *filter)
{
    return text_contains_ignoring_case(module_at(model, item).text, filter);
}

static bool is_module_blank(const void *model, size_t column, size_t item)
{
    return column == MODULE_NAME && !module_at(model, item).text[0];
}

static int compare_modules(const void *model, size_t column, size_t one, size_t other)
{
    struct item a = module_at(model, one), b = module_at(model, other);
    if (column == MODULE_SIZE)
        return ORDER(module_bytes(model, other), module_bytes(model, one));
    return column == MODULE_BASE ? ORDER(a.value, b.value)
                                 : text_compare_ignoring_case(a.text, b.text);
}

static void draw_modules(const struct frame *frame, struct panel *panel, const void *context)
{
    LIST_EACH_LINE (line, context, panel->grid) {
        struct item module = module_at(frame->model, line.item);
        line.column = MODULE_BASE;
        list_cell(&line, GREY, format_word("%" PRIx64, module.value).text);
        list_cell(&line, GREY, format_bytes(module_bytes(frame->model, line.item)).text);
        list_cell(&line, PLAIN, module.text);
    }
    list_draw(context, panel, "Modules", "None can be read.");
}

static void draw_origin(const struct frame *frame, struct panel *panel, const void *context)
{
    struct item when = dump_item(frame->model, ITEM_UNIX_NS);
    const char *machine = dump_words_item_name(frame->model, ITEM_MACHINE);
    char title[SENTENCE_BYTES];
    dump_words_title(frame->model, title);
    if (machine)
        text_append(title, sizeof title, ", %s", machine);
    if (when.known)
        text_append(title, sizeof title, ", %s UTC",
                    format_date(dump_item_ns(when) / NS_PER_S).text);
    (void)context;
    panel_wrap(panel, 0, GREY, title);
}

void minidump_place(struct view *view, const struct frame *frame, struct minidump_lists *self,
                    struct area area)
{
    enum { WIDEST_MODULES = 48 };
    static const struct list_column thread_columns[] = {
        [THREAD_GIVEN] = {.order = "dump order"},
        [THREAD_ID] = {"thread", 6, .order = "thread"},
        [THREAD_MARK] = {"", .width = 1},
        [THREAD_PLACE] = {"stood at", LIST_REST, LIST_LEFT, "place", 1},
    };
    static const struct list_column module_columns[] = {
        [MODULE_GIVEN] = {.order = "dump order"},
        [MODULE_BASE] = {"base", 12, .order = "base"},
        [MODULE_SIZE] = {"size", 10, .order = "size"},
        [MODULE_NAME] = {"name", LIST_REST, LIST_LEFT, "name", 2},
    };
    const struct model *model = frame->model;
    view_place(view, area_take_top(&area, 1), draw_origin, NULL);
    int width = MAX(area.width * 9 / 20, area.width - WIDEST_MODULES);
    struct area left = view_take_left(view, &area, width);
    list_fill(&self->threads,
              &(struct list_items){model, dump_row_count(model, ITEM_THREAD_ID, 0),
                                   model->facts_version, .matches = thread_matches,
                                   .compare = compare_threads, .is_blank = is_thread_blank});
    list_fill(&self->modules,
              &(struct list_items){model, dump_row_count(model, ITEM_MODULE_BASE, 0),
                                   model->facts_version, .matches = module_matches,
                                   .compare = compare_modules, .is_blank = is_module_blank});
    struct area rows = left;
    area_take_bottom(&rows, offers_symbols(model, left));
    list_place(&self->threads, rows, 0, thread_columns, COUNT_OF(thread_columns));
    list_place(&self->modules, area, 0, module_columns, COUNT_OF(module_columns));
    focus_offer(view, frame, &self->threads);
    focus_offer(view, frame, &self->modules);
    view_place(view, left, draw_threads, &self->threads);
    view_place(view, area, draw_modules, &self->modules);
}
