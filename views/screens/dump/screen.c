#include "views/screens/dump/screen.h"

#include "decode/support/text.h"
#include "views/screens/dump/cpu_list.h"
#include "views/screens/dump/minidump.h"
#include "views/screens/dump/panels.h"
#include "views/screens/dump/processors.h"
#include "views/screens/frame/focus.h"
#include "views/text/dump_words.h"

enum { DETAIL_LINES = 7, EXPLAINED_FROM_LINES = 12 };

struct dump_screen_state {
    bool has_opened;
    char summary[SENTENCE_BYTES];
    bool explains; /* the bugcheck, under its title */
    struct dump_processors processors;
    struct dump_panels panels;
    struct minidump_lists process;
};

static void draw_summary(const struct frame *frame, struct panel *panel, const void *context)
{
    panel_wrap(panel, 0, frame->headline_is_alarm ? YELLOW | BOLD : PLAIN, context);
}

/* What does not fit on the headline's line goes on below it. */
static void state_summary(struct view *view, struct frame *frame, struct dump_screen_state *self,
                          struct area *area)
{
    char *summary = self->summary;
    dump_words_summary(frame->model, summary);
    size_t cut = strlen(summary),
           room = MIN((size_t)MAX(area->width - 2, 1), sizeof frame->headline - 1);
    if (cut > room)
        for (cut = room; cut > 0 && summary[cut] != ' ';)
            cut--;
    text_append(frame->headline, sizeof frame->headline, "%.*s", (int)cut, summary);
    frame->headline_is_alarm =
        dump_cpus_with(frame->model, TRAIT_WAITS).count > 0 ||
        dump_item(frame->model, ITEM_BUGCHECK).value == BUGCHECK_CLOCK_WATCHDOG;
    if (!summary[cut] || area->y <= TAB_LINE) /* a low screen has no line for the headline */
        return;
    const char *rest = summary + cut + (cut > 0);
    view_place(view, area_take_top(area, panel_wrapped_lines(area->width, 0, rest)), draw_summary,
               rest);
}

static void draw_bugcheck(const struct frame *frame, struct panel *panel, const void *context)
{
    const struct dump_screen_state *self = context;
    const char *cause = dump_words_explanation(frame->model).cause;
    int whole = panel->area.width;
    size_t across = whole >= 170 ? 4 : whole >= 76 ? 2 : 1;
    char text[SENTENCE_BYTES];
    struct pen pen = {0};
    dump_words_title(frame->model, text);
    panel_title(panel, "%s", text);
    if (self->explains && cause)
        panel_wrap(panel, 0, PLAIN, cause);
    for (size_t i = 0; self->explains && i < BUGCHECK_PARAMETER_COUNT; i++) {
        pen = i % across == 0 ? panel_line(panel) : pen;
        int width = i % across == across - 1 ? pen_room(&pen) : MIN(whole / (int)across, 50);
        dump_words_parameter(frame->model, i, text);
        pen_print(&pen, GREY, "P%zu ", i + 1);
        pen_left(&pen, width - 3, PLAIN, text);
    }
}

static void lay_out(struct view *view, struct frame *frame, void *state, struct area area)
{
    struct dump_screen_state *self = state;
    state_summary(view, frame, self, &area);
    if (dump_is_of_process(frame->model)) {
        minidump_place(view, frame, &self->process, area);
        return;
    }
    struct panel measure = {&(struct grid){0}, {.width = area.width}, 0};
    self->explains = area.height >= EXPLAINED_FROM_LINES;
    draw_bugcheck(frame, &measure, self);
    view_place(view, area_take_top(&area, measure.line), draw_bugcheck, self);
    if (dump_cpus_with(frame->model, TRAIT_CAPTURED).count > 0) {
        int detail_lines = area.height < 2 * DETAIL_LINES - 2 ? 0 : DETAIL_LINES;
        int wanted = (int)frame->machine->cpus.count + 2;
        processors_place(view, frame, &self->processors,
                         area_take_top(&area, MIN(wanted, area.height - detail_lines)));
    }
    if (dump_panels_place(view, frame, &self->panels, area)) {
        frame->keys = "d details|Tab screen";
        frame->list_keys = "d details";
    }
}

static void free_state(void *state)
{
    struct dump_screen_state *self = state;
    processors_free(&self->processors);
    dump_panels_free(&self->panels);
    list_free(&self->process.threads);
    list_free(&self->process.modules);
}

/* Once a dump has been read, the view turns to this screen and the crashing processor. */
static void open_on_crash(struct action *action)
{
    struct dump_screen_state *self = action->state;
    struct view *view = action->view;
    if (self->has_opened || action->status->is_live || action->status->is_loading ||
        !dump_is_present(action->model))
        return;
    self->has_opened = view->has_chosen_lane = true;
    view->tab = action->slot->tab;
    view->lane = (unsigned)MIN(dump_item(action->model, ITEM_CRASHING_CPU).value, CPU_LIMIT - 1);
}

static void follow_list(struct action *action, struct list *list, enum list_event event)
{
    struct dump_screen_state *self = action->state;
    if (list != &self->processors.list)
        return;
    cpu_list_follow(action, list, event);
    if (event == LIST_OPENED)
        view_jump(action, (struct subject){.kind = SUBJECT_CPU});
}

static void act_turn(struct action *action)
{
    ((struct dump_screen_state *)action->state)->panels.turn += action->direction;
}

/* clang-format off */
static const struct binding bindings[] = {
    {"Dump", "d D", "Bring in the next or the previous panel of details.", {'D'}, {'d'}, act_turn},
    {NULL, "← →", "Go to the other list.", {KEY_CODE_LEFT}, {KEY_CODE_RIGHT}, focus_turn},
    {0},
};

static const struct term terms[] = {
    {"In a dump", "*", "The processor that raised the bugcheck and wrote the dump."},
    {NULL, "█ ▒ ·", "In the title, one cell a processor: busy, in its idle thread, in deep idle."},
    {NULL, "idle", "It runs its idle thread and has no next thread. \"idle?\": the next is not known."},
    {NULL, "pending", "It runs its idle thread, but has been given a thread and not yet woken for it."},
    {NULL, "deep", "The kernel has it in its deep-idle set."},
    {NULL, "target", "The idle state that the OS aims for, by name or index. A busy CPU has one too."},
    {NULL, "stood at", "Its saved instruction pointer. \"never stopped\": it did not answer the "
                       "request to freeze for the dump, and so saved none."},
    {NULL, "waits on", "The processors that have not taken its IPI from their mailboxes. "
                       "? means that the dump does not show them all."},
    {NULL, "silent for", "From its last logged event to the last of any processor."},
    {NULL, "innermost", "Stack samples in which the module is the first outside the kernel."},
    {NULL, "commonest", "Of the samples in which the first module is innermost, the most frequent stack."},
    {NULL, "name+0x1c", "A place without a name. --symbols takes a PDB, a folder or a symbol server."},
    {0},
};
/* clang-format on */

const struct screen dump_screen = {
    .name = "Dump",
    .state_bytes = sizeof(struct dump_screen_state),
    .lay_out = lay_out,
    .keys = "Tab screen",
    .free = free_state,
    .is_offered = dump_is_present,
    .stands_alone = true,
    .bindings = bindings,
    .terms = terms,
    .follow_list = follow_list,
    .follow_model = open_on_crash,
};
