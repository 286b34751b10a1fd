/* Keeps the call tree, the instructions and the packets at the same moment. */
#include "views/screens/pt/state.h"

enum {
    COUNTED_AT_ONCE_BYTES = 32 * 1024, /* too little to be worth a wait */
    SLICE_BYTES = 512 * 1024,
};

static void free_job(struct tree_job *job)
{
    pt_tree_free(&job->tree);
    pt_snapshot_release(job->snapshot);
    free(job);
}

static void build_outline(struct inspection *self)
{
    const struct pt_tree *tree = self->tree;
    self->outline.count = 0;
    for (uint32_t at = tree->root;
         (at = pt_tree_next(tree, at, !self->is_collapsed[at])) != NO_NODE;)
        *ARRAY_PUSH(&self->outline) = at;
}

size_t inspection_call_count(const struct inspection *self)
{
    return !self->tree ? 0 : self->shows_hot ? self->tree->hot.count : self->outline.count;
}

static uint32_t node_on_row(const struct inspection *self, size_t row)
{
    return self->shows_hot ? self->tree->hot.items[row].newest_node : self->outline.items[row];
}

const struct pt_node *inspection_call(const struct inspection *self, size_t row)
{
    return pt_tree_node(self->tree, node_on_row(self, row));
}

static void select_node(struct inspection *self, uint32_t node)
{
    const struct pt_node *nodes = self->tree->nodes.items;
    for (uint32_t above = node; !self->shows_hot && above != NO_NODE; above = nodes[above].parent)
        node = self->is_collapsed[above] ? above : node;
    for (size_t row = 0; row < inspection_call_count(self); row++)
        if (self->shows_hot ? self->tree->hot.items[row].entry == nodes[node].entry
                            : self->outline.items[row] == node)
            self->calls.at = row;
}

void inspection_go_to(struct inspection *self, struct spot spot)
{
    if (!self->has_rows)
        return;
    struct listed_run listed = flow_run(&self->flow, spot);
    self->spot = spot;
    self->packet_offset = listed.run.offset;
    if (self->tree && listed.node != NO_NODE)
        select_node(self, listed.node);
}

static void adopt_tree(struct inspection *self)
{
    self->tree = &self->job->tree;
    self->is_collapsed = array_allocate(self->tree->nodes.count, sizeof *self->is_collapsed);
    size_t packet_offset = self->packet_offset;
    build_outline(self);
    flow_use_tree(&self->flow, self->tree);
    inspection_go_to(self, self->spot);
    self->packet_offset = packet_offset;
}

static void drop_tree(struct inspection *self)
{
    if (self->job && !self->job->is_lent)
        free_job(self->job);
    free(self->is_collapsed);
    flow_use_tree(&self->flow, NULL);
    self->job = NULL;
    self->tree = NULL;
    self->is_collapsed = NULL;
    self->counted_permille = 0;
    self->is_cancelled = false;
}

static void begin_tree(struct inspection *self)
{
    self->job = array_allocate(1, sizeof *self->job);
    self->job->snapshot = pt_snapshot_hold(self->snapshot);
    pt_tree_init(&self->job->tree, self->snapshot);
    if (self->snapshot->code.count == 0)
        pt_tree_finish(&self->job->tree);
    else if (self->snapshot->trace.count <= COUNTED_AT_ONCE_BYTES)
        tree_job_run(self->job);
    else
        return;
    self->counted_permille = 1000;
    adopt_tree(self);
}

void tree_job_run(struct tree_job *job)
{
    job->is_finished = !pt_tree_grow(&job->tree, SLICE_BYTES);
    if (job->is_finished)
        pt_tree_finish(&job->tree);
}

struct tree_job *pt_view_take_job(struct view *view)
{
    struct inspection *self = &pt_view_of(view)->open;
    if (!self->job || self->tree || self->job->is_lent)
        return NULL;
    self->job->is_lent = true;
    return self->job;
}

void pt_view_return_job(struct view *view, struct tree_job *job)
{
    struct inspection *self = &pt_view_of(view)->open;
    job->is_lent = false;
    if (job != self->job) {
        free_job(job);
        return;
    }
    self->counted_permille =
        (unsigned)(1000 * (uint64_t)job->tree.next_stretch / job->snapshot->trace.count);
    if (self->is_cancelled && !job->is_finished)
        pt_tree_finish(&job->tree);
    if (self->is_cancelled || job->is_finished)
        adopt_tree(self);
}

void inspection_toggle_counting(struct inspection *self)
{
    if (!self->tree) {
        self->is_cancelled = true;
    } else if (self->counted_permille < 1000) {
        drop_tree(self);
        begin_tree(self);
    }
}

void inspection_go_to_end(struct inspection *self, int direction)
{
    struct spot spot;
    if (self->focus == PANE_CALLS) {
        inspection_move(self, PANE_CALLS, direction * NODE_LIMIT);
        return;
    }
    if (flow_end(&self->flow, direction, &spot))
        inspection_go_to(self, spot);
    if (self->focus == PANE_PACKETS || !self->has_rows)
        self->packet_offset = direction > 0 ? self->snapshot->trace.count : 0;
    self->row_line = self->packet_line = direction > 0 ? INT16_MAX : 0;
}

void inspection_open(struct inspection *self, struct pt_snapshot *snapshot)
{
    inspection_close(self);
    self->snapshot = pt_snapshot_hold(snapshot);
    self->focus = PANE_INSTRUCTIONS;
    flow_open(&self->flow, snapshot, false);
    self->has_rows = flow_end(&self->flow, 1, &self->spot);
    /* The last row most often only says that tracing stopped. */
    unsigned last = self->has_rows ? flow_run(&self->flow, self->spot).run.kind : RUN_CODE;
    if (last == RUN_PAUSE || last == RUN_SUSPENSION)
        flow_move(&self->flow, -1, &self->spot);
    self->packet_offset = snapshot->trace.count;
    self->row_line = self->packet_line = INT16_MAX;
    inspection_go_to(self, self->spot);
    begin_tree(self);
}

void inspection_close(struct inspection *self)
{
    drop_tree(self);
    flow_close(&self->flow);
    pt_snapshot_release(self->snapshot);
    ARRAY_FREE(&self->outline);
    ARRAY_FREE(&self->packets);
    *self = (struct inspection){0};
}

void inspection_go_to_call(struct inspection *self, size_t row)
{
    inspection_go_to(self, inspection_call(self, row)->newest);
    self->calls.at = row;
    self->row_line = self->rows_area.height / 4;
    self->packet_line = self->packets_area.height / 2;
}

static void move_in_packets(struct inspection *self, int distance)
{
    struct spot spot;
    int at = (int)packets_around(&self->snapshot->trace, self->packet_offset,
                                 (size_t)abs(distance) + 1, &self->packets);
    if (self->packets.count == 0)
        return;
    size_t offset =
        self->packets.items[CLAMP(at + distance, 0, (int)self->packets.count - 1)].offset;
    if (self->has_rows && flow_find_packet(&self->flow, offset, &spot))
        inspection_go_to(self, spot);
    self->packet_offset = offset;
    self->packet_line += distance;
    self->row_line = self->rows_area.height / 2;
}

void inspection_move(struct inspection *self, enum pane pane, int distance)
{
    struct spot spot = self->spot;
    if (pane == PANE_PACKETS) {
        move_in_packets(self, distance);
    } else if (pane == PANE_CALLS && inspection_call_count(self) > 0) {
        list_move(&self->calls, inspection_call_count(self), distance);
        inspection_go_to_call(self, self->calls.at);
    } else if (pane == PANE_INSTRUCTIONS && self->has_rows) {
        flow_move_by(&self->flow, distance, &spot);
        inspection_go_to(self, spot);
        self->row_line += distance;
        self->packet_line = self->packets_area.height / 2;
    }
}

void inspection_collapse(struct inspection *self)
{
    if (inspection_call_count(self) == 0)
        return;
    uint32_t node = node_on_row(self, self->calls.at);
    if (self->shows_hot)
        self->shows_hot = false;
    else
        self->is_collapsed[node] =
            !self->is_collapsed[node] && self->tree->nodes.items[node].first_child != NO_NODE;
    build_outline(self);
    select_node(self, node);
}

void inspection_show_hot(struct inspection *self, bool shows_hot)
{
    self->shows_hot = shows_hot;
    self->calls.at = self->calls.first = 0;
    inspection_go_to(self, self->spot);
}
