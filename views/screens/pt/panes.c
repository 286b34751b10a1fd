/* An open snapshot: its calls, its instructions and its packets. */
#include "views/screens/pt/state.h"

#include "decode/pt/calls.h"
#include "decode/support/text.h"
#include "views/reports/pt.h"
#include "views/text/format.h"

#include <inttypes.h>

enum { THREE_COLUMNS_WIDTH = 140, COUNT_WIDTH = 7, CALLS_WIDTH = 6, TIME_WIDTH = 9, BAR_WIDTH = 9 };
enum { ADDRESS_WIDTH = 17, PACKET_NAME_WIDTH = 8, NOTE_LINES = 4 };

struct call_columns {
    int name_width;
    bool has_calls, has_time, has_bar;
};

/* Of a call with all that it called, or of a hot function alone. */
struct call_figures {
    uint64_t instructions, ticks, calls;
};

static struct call_columns fit_call_columns(const struct inspection *self, int width)
{
    enum { NARROWEST_NAME = 18, ROOMY_NAME = 26 };
    struct call_columns columns = {width - COUNT_WIDTH, false, false, false};
    columns.has_time =
        pt_tree_has_time(self->tree) && columns.name_width - TIME_WIDTH >= NARROWEST_NAME;
    columns.name_width -= columns.has_time ? TIME_WIDTH : 0;
    columns.has_calls = columns.name_width - CALLS_WIDTH >= NARROWEST_NAME;
    columns.name_width -= columns.has_calls ? CALLS_WIDTH : 0;
    columns.has_bar = columns.name_width - BAR_WIDTH >= ROOMY_NAME;
    columns.name_width -= columns.has_bar ? BAR_WIDTH : 0;
    return columns;
}

static void draw_call_figures(const struct inspection *self, struct call_columns columns,
                              struct call_figures figures, struct pen *pen)
{
    pen_right(pen, COUNT_WIDTH, PLAIN, format_count(figures.instructions).text);
    if (columns.has_bar) {
        pen->x++;
        pen_bar(pen, BAR_WIDTH - 1, GREEN,
                (double)figures.instructions / (double)self->tree->instructions);
    }
    if (columns.has_calls)
        pen_right(pen, CALLS_WIDTH, GREY, figures.calls ? format_count(figures.calls).text : "-");
    if (columns.has_time)
        pen_right(pen, TIME_WIDTH, PLAIN,
                  format_length(pt_tree_length_ns(self->tree, figures.ticks)).text);
}

/* Deep calls would leave no room for their names, so the levels around the cursor stay in sight. */
static int indent_of(const struct inspection *self, const struct pt_node *node, int name_width)
{
    int levels = MAX(name_width / 3, 2);
    int selected = (int)self->tree->nodes.items[self->outline.items[self->calls.at]].depth;
    return CLAMP((int)node->depth - 1 - MAX(selected + 1 - levels, 0), 0, levels);
}

static void draw_call(const struct inspection *self, struct call_columns columns, size_t row,
                      struct pen pen)
{
    if (self->shows_hot) {
        struct hot_function hot = self->tree->hot.items[row];
        pen_left(&pen, columns.name_width, PLAIN, pt_snapshot_name(self->snapshot, hot.entry).text);
        draw_call_figures(self, columns,
                          (struct call_figures){hot.own_instructions, hot.own_ticks, hot.calls},
                          &pen);
        return;
    }
    uint32_t at = self->outline.items[row];
    const struct pt_node *node = &self->tree->nodes.items[at];
    int indent = indent_of(self, node, columns.name_width);
    pen.x += indent;
    pen_text(&pen, GREY,
             node->first_child == NO_NODE ? "  "
             : self->is_collapsed[at]     ? "+ "
                                          : "- ");
    pen_left(&pen, MAX(columns.name_width - indent - 2, 0),
             is_kernel_address(node->entry) ? MAGENTA : PLAIN, call_name(self->tree, node).text);
    draw_call_figures(self, columns,
                      (struct call_figures){node->instructions, node->ticks, node->calls}, &pen);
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

static void draw_calls(struct inspection *self, struct panel *panel)
{
    struct word title = format_word("%s", self->shows_hot ? "Hot functions" : "Calls");
    if (self->tree && self->counted_permille < 1000)
        text_append(title.text, sizeof title.text, " of the oldest %u%%",
                    self->counted_permille / 10);
    pane_title(panel, title.text, self->focus == PANE_CALLS);
    size_t count = inspection_call_count(self);
    self->calls.area = panel->area;
    if (!self->tree)
        draw_counting(self, panel);
    else if (count == 0)
        panel_wrap(panel, 0, GREY, "Calls need the code.");
    if (count == 0)
        return;
    struct pen pen = panel_line(panel);
    struct call_columns columns = fit_call_columns(self, pen_room(&pen));
    pen_left(&pen, columns.name_width, GREY, "function");
    pen_right(&pen, COUNT_WIDTH, GREY, self->shows_hot ? "own" : "instr");
    pen.x += columns.has_bar ? BAR_WIDTH : 0;
    if (columns.has_calls)
        pen_right(&pen, CALLS_WIDTH, GREY, "calls");
    if (columns.has_time)
        pen_right(&pen, TIME_WIDTH, GREY, "time");
    pt_list_place(&self->calls, count, panel);
    for (size_t row = self->calls.first; row < count && panel_lines_left(panel) > 0; row++) {
        pen = panel_line(panel);
        draw_call(self, columns, row, pen);
        if (row == self->calls.at)
            highlight_line(pen, self->focus == PANE_CALLS);
    }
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
    pen_left(pen, CLAMP(width - 1 - pen_text_width(offset.text), 1, pen_text_width(place.text)),
             style, place.text);
    pen_text(pen, GREY, offset.text);
    pen->x = MAX(right, pen->x + 1);
}

static void draw_row(struct inspection *self, struct spot spot, struct pen pen)
{
    enum { ADDRESSES_FROM_WIDTH = 78, TAKEN_WIDTH = 6 };
    struct flow_row row = flow_row(&self->flow, spot);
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
    pen_left(&pen, MIN(room, pen_text_width(text.text)), style_of_transfer(&row), text.text);
    if (row_is_taken(&row))
        pen_text(&pen, GREEN | BOLD, " taken");
}

static void draw_instructions(struct inspection *self, struct panel *panel)
{
    struct flow_row row = self->has_rows ? flow_row(&self->flow, self->spot) : (struct flow_row){0};
    char title[96] = "Instructions";
    if (row.listed.number > 0 && row.listed.run.kind == RUN_CODE && self->counted_permille == 1000)
        snprintf(title, sizeof title, "Instruction %" PRIu64 " of %" PRIu64,
                 row.listed.number + row.index, self->tree->instructions);
    pane_title(panel, self->snapshot->code.count ? title : "Branch targets",
               self->focus == PANE_INSTRUCTIONS);
    int lines = panel_lines_left(panel);
    self->rows_area =
        (struct area){panel->area.x, panel->area.y + panel->line, panel->area.width, lines};
    if (!self->has_rows)
        panel_wrap(panel, 0, GREY, "The trace shows nothing that ran.");
    if (!self->has_rows || lines <= 0)
        return;
    struct spot spot = self->spot, newest = self->spot;
    int below = flow_move_by(&self->flow, lines - 1, &newest);
    self->row_line =
        flow_move_by(&self->flow, -CLAMP(self->row_line, lines - 1 - below, lines - 1), &spot);
    do {
        struct pen pen = panel_line(panel);
        draw_row(self, spot, pen);
        if (spot_order(spot, self->spot) == 0)
            highlight_line(pen, self->focus == PANE_INSTRUCTIONS);
    } while (panel_lines_left(panel) > 0 && flow_move(&self->flow, 1, &spot));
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

static void draw_packets(struct inspection *self, struct panel *panel)
{
    pane_title(panel, "Packets", self->focus == PANE_PACKETS);
    int lines = panel_lines_left(panel);
    self->packets_area =
        (struct area){panel->area.x, panel->area.y + panel->line, panel->area.width, lines};
    int at = (int)packets_around(&self->snapshot->trace, self->packet_offset, (size_t)MAX(lines, 1),
                                 &self->packets);
    int count = (int)self->packets.count;
    struct listed_run listed =
        self->has_rows ? flow_run(&self->flow, self->spot) : (struct listed_run){0};
    self->packet_line = MIN(CLAMP(self->packet_line, MAX(lines - (count - at), 0), lines - 1), at);
    for (int i = at - self->packet_line; i < count && panel_lines_left(panel) > 0; i++) {
        const struct packet *packet = &self->packets.items[i];
        struct pen pen = panel_line(panel);
        draw_packet(self, packet, packet->offset == listed.run.offset ? listed.bit : 0, pen);
        if (i == at)
            highlight_line(pen, self->focus == PANE_PACKETS);
    }
}

/* The calls that led to the cursor, with the outermost left out when there is no room. */
static void draw_stack(struct inspection *self, struct pen pen)
{
    enum { DEPTH_LIMIT = 64 };
    uint32_t node = self->tree && self->has_rows ? flow_run(&self->flow, self->spot).node : NO_NODE,
             stack[DEPTH_LIMIT];
    int depth = 0, room = pen_room(&pen) - 3;
    for (; node != NO_NODE && node != self->tree->root && depth < DEPTH_LIMIT;
         node = self->tree->nodes.items[node].parent) {
        room -= pen_text_width(call_name(self->tree, &self->tree->nodes.items[node]).text) + 3;
        if (room < 0 && depth > 0)
            break;
        stack[depth++] = node;
    }
    if (depth > 0)
        pen_text(&pen, GREY, node == self->tree->root ? "in " : "in … > ");
    while (depth-- > 0) {
        pen_text(&pen, depth ? PLAIN : BOLD,
                 call_name(self->tree, &self->tree->nodes.items[stack[depth]]).text);
        pen_text(&pen, GREY, depth ? " > " : "");
    }
}

static void state_snapshot(struct frame *frame, const struct inspection *self)
{
    const struct pt_store *pt = &frame->model->pt;
    const struct pt_snapshot *snapshot = self->snapshot;
    char *text = frame->headline;
    size_t size = sizeof frame->headline, at = pt_view_of(frame->view)->snapshots.at;
    if (self->is_seeking) {
        snprintf(text, size, "Looking, at %" PRIu64 "%% of the trace; any key stops.",
                 100 * (uint64_t)self->seek.spot.stretch / snapshot->trace.count);
        return;
    }
    text_append(text, size, "Snapshot %zu of %zu: %s", at + 1, pt->snapshots.count,
                pt_snapshot_title(snapshot).text);
    if (self->tree && self->tree->hot.count > 0)
        text_append(text, size, "; %.0f%% in %s",
                    100 * (double)self->tree->hot.items[0].own_instructions /
                        (double)self->tree->instructions,
                    pt_snapshot_name(snapshot, self->tree->hot.items[0].entry).text);
}

static void draw_notes(struct frame *frame, const struct inspection *self, struct area *area)
{
    char note[2048] = "";
    const char *remark = self->snapshot->header.remark;
    if (self->tree)
        text_copy(note, sizeof note, pt_tree_problem(self->tree).text);
    text_append(note, sizeof note, "%s%s", note[0] && remark[0] ? " " : "", remark);
    struct panel measure = {frame->grid, {area->x, 0, area->width, 0}, 0};
    if (note[0])
        panel_wrap(&measure, 0, YELLOW, note);
    int lines = MIN(measure.line, MIN(NOTE_LINES, area->height / 5));
    area->height -= lines;
    panel_wrap(
        &(struct panel){frame->grid, {area->x, area->y + area->height, area->width, lines}, 0}, 0,
        YELLOW, note);
}

void draw_inspection(struct frame *frame, struct area area)
{
    struct inspection *self = &pt_view_of(frame->view)->open;
    struct panel calls, instructions, packets;
    if (!state_tracer(frame))
        state_snapshot(frame, self);
    draw_notes(frame, self, &area);
    if (area.height > 8 && self->snapshot->code.count > 0)
        draw_stack(self, (struct pen){frame->grid, area.x + 1, area.y + --area.height,
                                      area.x + area.width - 1});
    if (area.width >= THREE_COLUMNS_WIDTH) {
        calls = take_left(frame, &area, area.width * 3 / 10);
        instructions = take_left(frame, &area, area.width - CLAMP(area.width / 4, 32, 44));
        packets = take_top(frame, &area, area.height);
    } else {
        int left_percent = self->snapshot->code.count == 0 ? 45 : 40;
        struct area left = take_left(frame, &area, area.width * left_percent / 100).area;
        calls = take_top(frame, &left,
                         self->snapshot->code.count == 0
                             ? 3
                             : left.height * (self->focus == PANE_PACKETS ? 1 : 2) / 3);
        packets = take_top(frame, &left, left.height);
        instructions = take_top(frame, &area, area.height);
    }
    draw_calls(self, &calls);
    draw_instructions(self, &instructions);
    draw_packets(self, &packets);
}
