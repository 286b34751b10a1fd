#include "views/screens/pt/panes.h"

#include "decode/pt/calls.h"
#include "decode/support/text.h"
#include "views/reports/pt.h"
#include "views/screens/frame/focus.h"
#include "views/text/symbol_words.h"

#include <inttypes.h>
#include <stdio.h>

enum { THREE_COLUMNS_WIDTH = 140, COUNT_WIDTH = 7, CALLS_WIDTH = 6, TIME_WIDTH = 9, BAR_WIDTH = 9 };
enum { ADDRESS_WIDTH = 17, PACKET_NAME_WIDTH = 8, NOTE_LINES = 4, BRIEF_NAME_WIDTH = 40 };

/* "812", "12.4k", "3.10M" */
static struct word format_count(uint64_t count)
{
    double value = (double)count;
    const char *unit = " kMGTPE";
    if (count < 10000)
        return format_word("%" PRIu64, count);
    while (value >= 999.5) {
        value /= 1000;
        unit++;
    }
    return format_word("%.*f%c", value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2, value, *unit);
}

static void draw_call(const struct inspection *self, struct list_line *line)
{
    struct call_figures figures = inspection_call_figures(self, line->item);
    bool is_kernel =
        !self->shows_hot && is_kernel_address(inspection_call(self, line->item)->entry);
    struct pen pen = list_cell_pen(line);
    if (!self->shows_hot)
        list_draw_indent(line, &pen);
    pen_left(
        &pen, pen_room(&pen), is_kernel ? MAGENTA : PLAIN,
        symbol_words_fit(inspection_call_name(self, line->item).text, pen_room(&pen), "…").text);
    list_cell(line, PLAIN, format_count(figures.instructions).text);
    pen = list_cell_pen(line);
    pen_bar(&pen, pen_room(&pen), GREEN,
            (double)figures.instructions / (double)self->tree->instructions);
    list_cell(line, GREY, figures.calls ? format_count(figures.calls).text : "-");
    list_cell(line, PLAIN, format_length(pt_tree_length_ns(self->tree, figures.ticks)).text);
}

static void draw_counting(const struct inspection *self, struct panel *panel)
{
    panel_line(panel);
    struct pen pen = panel_line(panel);
    int width = MAX(pen_room(&pen) - 15, 1), filled = width * (int)self->counted_permille / 1000;
    pen_text(&pen, BOLD, "Counting ");
    pen_repeat(&pen, GREEN, U'█', filled);
    pen_repeat(&pen, GREY, U'·', width - filled);
    pen_print(&pen, PLAIN, " %3u%%", self->counted_permille / 10);
    panel_wrap(panel, 0, GREY, "The other panes work meanwhile. Press c to cancel.");
}

static void draw_calls(const struct frame *frame, struct panel *panel, const void *context)
{
    const struct inspection *self = ((const struct pt_panes *)context)->open;
    struct word title = format_word("%s", self->shows_hot ? "Hot functions" : "Calls");
    (void)frame;
    if (self->tree && self->counted_permille < 1000)
        text_append(title.text, sizeof title.text, " of the oldest %u%%",
                    self->counted_permille / 10);
    LIST_EACH_LINE (line, &self->calls, panel->grid)
        draw_call(self, &line);
    list_draw(&self->calls, panel, title.text, self->tree ? "Calls need the code." : "");
    panel->line = 1;
    if (!self->tree)
        draw_counting(self, panel);
}

/* A column has its width only if the name keeps `least` after that. */
static int take_width(int *name_width, int width, int least)
{
    if (*name_width - width < least)
        return 0;
    *name_width -= width;
    return width;
}

static void place_calls(struct inspection *self, struct area area)
{
    enum { NARROWEST_NAME = 18, ROOMY_NAME = 26 };
    int name = area.width - 2 - COUNT_WIDTH;
    int time = self->tree && pt_tree_has_time(self->tree)
                   ? take_width(&name, TIME_WIDTH, NARROWEST_NAME)
                   : 0;
    int calls = take_width(&name, CALLS_WIDTH, NARROWEST_NAME);
    int bar = take_width(&name, BAR_WIDTH, ROOMY_NAME);
    const struct list_column columns[] = {
        [CALL_NAME] = {"function", MAX(name, 0), LIST_LEFT, .order = "name"},
        [CALL_INSTRUCTIONS] = {self->shows_hot ? "own" : "instr", COUNT_WIDTH,
                               .order = "instructions"},
        [CALL_BAR] = {"", MAX(bar - 1, 0), LIST_CHART, .gap = 1},
        [CALL_COUNT] = {"calls", calls, .order = calls ? "calls" : NULL},
        [CALL_TIME] = {"time", time, .order = time ? "time" : NULL},
    };
    list_place(&self->calls, area, 0, columns, COUNT_OF(columns));
}

static unsigned style_of_transfer(const struct flow_row *row)
{
    unsigned transfer = row->is_last ? row->listed.run.transfer : TRANSFER_NONE;
    return transfer == TRANSFER_NONE                        ? PLAIN
           : transfer >= TRANSFER_FAR_CALL                  ? MAGENTA
           : transfer >= TRANSFER_CALL                      ? CYAN | BOLD
           : transfer == TRANSFER_JUMP || row_is_taken(row) ? GREEN
                                                            : PLAIN;
}

/* The offset matters more than the end of a long name. */
static void draw_place(struct pen *pen, int width, unsigned style, struct place_name place)
{
    char *sign = strrchr(place.text, '+');
    struct word offset = format_word("%s", sign && strncmp(sign, "+0x", 3) == 0 ? sign : "");
    int right = pen->x + width;
    place.text[strlen(place.text) - strlen(offset.text)] = '\0';
    place = symbol_words_fit(place.text, width - 1 - pen_text_width(offset.text), "…");
    pen_text(pen, style, place.text);
    pen_text(pen, GREY, offset.text);
    pen->x = MAX(right, pen->x + 1);
}

/* Where it has a target, that follows its first word. */
static void draw_instruction(struct pen *pen, int width, unsigned style, struct place_name text)
{
    int word = (int)strcspn(text.text, " ") + 1;
    if (strstr(text.text, "::") && word < MIN(width, (int)strlen(text.text)))
        text_copy(text.text + word, sizeof text.text - (size_t)word,
                  symbol_words_fit(text.text + word, width - word, "…").text);
    pen_left(pen, MIN(width, pen_text_width(text.text)), style, text.text);
}

static void draw_row(const struct inspection *self, struct flow_row row, struct pen pen)
{
    enum { ADDRESSES_FROM_WIDTH = 78, TAKEN_WIDTH = 6 };
    struct place_name text = flow_row_text(self->snapshot, &row);
    unsigned kind = row.listed.run.kind;
    if (kind != RUN_CODE) {
        unsigned style = kind == RUN_TARGET  ? PLAIN
                         : kind == RUN_ERROR ? RED | BOLD
                         : is_gap(kind)      ? YELLOW
                                             : GREY;
        pen_text(&pen, style, kind == RUN_TARGET ? "→ " : is_gap(kind) ? "! " : "· ");
        if (kind == RUN_TARGET)
            draw_place(&pen, pen_room(&pen) + 1, style, text);
        else
            pen_left(&pen, pen_room(&pen), style, text.text);
        return;
    }
    if (pen_room(&pen) >= ADDRESSES_FROM_WIDTH)
        pen_left(&pen, is_kernel_address(row.address) ? ADDRESS_WIDTH : ADDRESS_WIDTH - 4, GREY,
                 format_word("%012" PRIx64, row.address).text);
    const struct image_function *function = pt_snapshot_function_at(self->snapshot, row.address);
    draw_place(&pen, CLAMP(pen_room(&pen) * 2 / 5, 14, 32),
               function && function->address == row.address ? YELLOW | BOLD : GREY,
               pt_snapshot_name(self->snapshot, row.address));
    int room = MAX(pen_room(&pen) - (row_is_taken(&row) ? TAKEN_WIDTH : 0), 0);
    draw_instruction(&pen, room, style_of_transfer(&row), text);
    if (row_is_taken(&row))
        pen_text(&pen, GREEN | BOLD, " taken");
}

static void draw_instructions(const struct frame *frame, struct panel *panel, const void *context)
{
    const struct pt_panes *panes = context;
    const struct inspection *self = panes->open;
    const struct listed_run *listed = &panes->selected.listed;
    char title[96] = "Instructions";
    (void)frame;
    if (listed->number > 0 && listed->run.kind == RUN_CODE && self->counted_permille == 1000)
        snprintf(title, sizeof title, "Instruction %" PRIu64 " of %" PRIu64,
                 listed->number + panes->selected.index, self->tree->instructions);
    LIST_EACH_LINE (line, &self->instructions, panel->grid)
        draw_row(self, panes->rows.items[line.row - self->instructions.first], line.pen);
    list_draw(&self->instructions, panel, self->snapshot->code.count ? title : "Branch targets",
              "The trace shows nothing that ran.");
}

static void place_instructions(struct pt_panes *panes, struct inspection *self, struct area area)
{
    const struct list *list = &self->instructions;
    list_place(&self->instructions, area, 0, NULL, 0);
    panes->rows.count = 0;
    for (size_t row = list->first; row < list_end(list); row++)
        *ARRAY_PUSH(&panes->rows) = flow_row(&self->flow, self->near_spots.items[row]);
    panes->selected = self->has_rows ? flow_row(&self->flow, self->spot)
                                     : (struct flow_row){.listed.node = NO_NODE};
}

/* `bit` is the one of a TNT packet that decided the selected branch, from one; or zero. */
static void draw_packet(const struct inspection *self, const struct packet *packet, unsigned bit,
                        struct pen pen)
{
    struct place_name text = packet_text(self->snapshot, packet);
    bool is_trouble = packet->role == ROLE_DAMAGE || packet->role == ROLE_OVERFLOW;
    int digits = (int)strlen(format_word("%zx", self->snapshot->trace.count).text);
    pen_print(&pen, GREY, "%0*zx ", digits, packet->offset);
    pen_left(&pen, PACKET_NAME_WIDTH,
             is_trouble                  ? RED | BOLD
             : packet->role == ROLE_NONE ? GREY
                                         : CYAN,
             packet_name(packet->type));
    if (packet->has_address) {
        draw_place(&pen, pen_room(&pen) + 1, PLAIN, text);
        return;
    }
    if (packet->role != ROLE_BITS) {
        pen_left(&pen, pen_room(&pen), PLAIN, text.text);
        return;
    }
    for (unsigned i = 0; text.text[i]; i++)
        pen_print(&pen, text.text[i] == '!' ? GREEN : PLAIN, i + 1 == bit ? "[%c]" : "%c",
                  text.text[i]);
}

static void draw_packets(const struct frame *frame, struct panel *panel, const void *context)
{
    const struct pt_panes *panes = context;
    const struct inspection *self = panes->open;
    const struct listed_run *listed = &panes->selected.listed;
    (void)frame;
    LIST_EACH_LINE (line, &self->packets, panel->grid) {
        const struct packet *packet = &self->near_packets.items[line.item];
        draw_packet(self, packet, packet->offset == listed->run.offset ? listed->bit : 0, line.pen);
    }
    list_draw(&self->packets, panel, "Packets", "");
}

static struct place_name brief(struct place_name function)
{
    return symbol_words_fit(function.text, BRIEF_NAME_WIDTH, "…");
}

/* The calls that led to the cursor, with the outermost left out when there is no room. */
static void draw_stack(const struct frame *frame, struct panel *panel, const void *context)
{
    enum { DEPTH_LIMIT = 64 };
    const struct pt_panes *panes = context;
    const struct inspection *self = panes->open;
    struct pen pen = panel_line(panel);
    uint32_t node = self->tree ? panes->selected.listed.node : NO_NODE, stack[DEPTH_LIMIT];
    int depth = 0, room = pen_room(&pen) - 3;
    (void)frame;
    for (; node != NO_NODE && node != self->tree->root && depth < DEPTH_LIMIT;
         node = self->tree->nodes.items[node].parent) {
        room -=
            pen_text_width(brief(call_name(self->tree, &self->tree->nodes.items[node])).text) + 3;
        if (room < 0 && depth > 0)
            break;
        stack[depth++] = node;
    }
    if (depth > 0)
        pen_text(&pen, GREY, node == self->tree->root ? "in " : "in … > ");
    while (depth-- > 0) {
        pen_text(&pen, depth ? PLAIN : BOLD,
                 brief(call_name(self->tree, &self->tree->nodes.items[stack[depth]])).text);
        pen_text(&pen, GREY, depth ? " > " : "");
    }
}

static void state_snapshot(struct frame *frame, const struct inspection *self, size_t index)
{
    const struct pt_store *pt = &frame->model->pt;
    const struct pt_snapshot *snapshot = self->snapshot;
    char *text = frame->headline;
    size_t size = sizeof frame->headline;
    if (self->is_seeking) {
        snprintf(text, size, "Looking, at %" PRIu64 "%% of the trace; any key stops.",
                 100 * (uint64_t)self->seek.spot.stretch / snapshot->trace.count);
        return;
    }
    text_append(text, size, "Snapshot %zu of %zu: %s", index + 1, pt->snapshots.count,
                pt_snapshot_title(snapshot).text);
    if (self->tree && self->tree->hot.count > 0)
        text_append(text, size, "; %.0f%% in %s",
                    100 * (double)self->tree->hot.items[0].own_instructions /
                        (double)self->tree->instructions,
                    brief(pt_snapshot_name(snapshot, self->tree->hot.items[0].entry)).text);
}

static void draw_note(const struct frame *frame, struct panel *panel, const void *context)
{
    (void)frame;
    panel_wrap(panel, 0, YELLOW, context);
}

static void place_note(struct view *view, struct pt_panes *panes, struct area *area)
{
    const struct inspection *self = panes->open;
    const char *remark = self->snapshot->header.remark;
    char *note = panes->note;
    text_copy(note, sizeof panes->note, self->tree ? pt_tree_problem(self->tree).text : "");
    text_append(note, sizeof panes->note, "%s%s", note[0] && remark[0] ? " " : "", remark);
    int lines = note[0] ? panel_wrapped_lines(area->width, 0, note) : 0;
    view_place(view, area_take_bottom(area, MIN(lines, MIN(NOTE_LINES, area->height / 5))),
               draw_note, note);
}

void panes_lay_out(struct view *view, struct frame *frame, struct pt_panes *panes,
                   struct inspection *self, size_t index, struct area area)
{
    struct area calls, instructions, packets;
    bool has_code = self->snapshot->code.count > 0;
    panes->open = self;
    state_snapshot(frame, self, index);
    place_note(view, panes, &area);
    if (area.height > 8 && has_code)
        view_place(view, area_take_bottom(&area, 1), draw_stack, panes);
    if (area.width >= THREE_COLUMNS_WIDTH) {
        calls = view_take_left(view, &area, area.width * 3 / 10);
        instructions = view_take_left(view, &area, area.width - CLAMP(area.width / 4, 32, 44));
        packets = area;
    } else {
        int thirds = frame->focus == &self->packets ? 1 : 2;
        packets = view_take_left(view, &area, area.width * (has_code ? 40 : 45) / 100);
        calls = area_take_top(&packets, has_code ? packets.height * thirds / 3 : 3);
        instructions = area;
    }
    inspection_fill(self, instructions.height, packets.height);
    place_calls(self, calls);
    place_instructions(panes, self, instructions);
    list_place(&self->packets, packets, 0, NULL, 0);
    focus_offer(view, frame, &self->calls);
    focus_offer(view, frame, &self->instructions);
    focus_offer(view, frame, &self->packets);
    view_place(view, calls, draw_calls, panes);
    view_place(view, instructions, draw_instructions, panes);
    view_place(view, packets, draw_packets, panes);
}
