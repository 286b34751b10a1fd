#include "views/screens/power/outline.h"

#include "views/model/power/power.h"
#include "views/text/gauge_words.h"
#include "views/text/power_words.h"

struct outline_builder {
    struct power_outline *outline;
    struct model *model;
    const struct figures *whole;
};

static void add_lane(const struct outline_builder *builder, struct power_lane lane)
{
    *ARRAY_PUSH(&builder->outline->lanes) = lane;
}

/* One of the row's parts, on the scale that they all share. */
static struct power_lane part_like(const struct outline_builder *builder,
                                   const struct gauge_row *row)
{
    struct power_lane part = {POWER_LANE_PART, row, .top = row->least_top};
    ARRAY_EACH (id, &builder->outline->ids[row->scope])
        part.top = MAX(part.top,
                       gauge_joint_peak(builder->whole, row, &(struct gauge_ids){id, .count = 1}));
    return part;
}

static void add_part(const struct outline_builder *builder, struct power_lane like, int64_t *id,
                     unsigned depth)
{
    like.ids = (struct gauge_ids){id, .count = 1};
    like.depth = depth;
    like.name = gauge_words_owner(&builder->model->facts, like.row->scope, (unsigned)*id);
    add_lane(builder, like);
}

/* The id of the package's zone that holds this one, or -1. Memory belongs to a package, but draws
 * its power beside it. */
static int64_t holder_of(const struct outline_builder *builder, int64_t id)
{
    const struct fact_table *facts = &builder->model->facts;
    struct power_zone zone = power_zone_of(facts, (unsigned)id);
    if (zone.package < 0 || (zone.kind != ZONE_CORES && zone.kind != ZONE_GRAPHICS))
        return -1;
    ARRAY_EACH (other_id, &builder->outline->ids[SCOPE_ZONE]) {
        struct power_zone other = power_zone_of(facts, (unsigned)*other_id);
        if (other.kind == ZONE_PACKAGE && other.package == zone.package)
            return *other_id;
    }
    return -1;
}

static void add_zones(const struct outline_builder *builder, const struct gauge_row *row)
{
    const struct gauge_ids *ids = &builder->outline->ids[SCOPE_ZONE];
    struct power_lane like = part_like(builder, row);
    int64_t *holders = array_allocate(ids->count, sizeof *holders);
    for (size_t i = 0; i < ids->count; i++)
        holders[i] = holder_of(builder, ids->items[i]);
    add_lane(builder, (struct power_lane){POWER_LANE_ZONES, row,
                                          .name = row->gauge == GAUGE_ZONE_WATTS
                                                      ? format_word("zones")
                                                      : format_word("%s by zone", row->label)});
    for (size_t outer = 0; outer < ids->count; outer++) {
        if (holders[outer] < 0)
            add_part(builder, like, &ids->items[outer], 1);
        for (size_t inner = 0; inner < ids->count; inner++)
            if (holders[inner] == ids->items[outer])
                add_part(builder, like, &ids->items[inner], 2);
    }
    free(holders);
}

/* The machine's watts go by what they are of, which is seldom all of it. */
static struct word name_of(const struct outline_builder *builder, const struct gauge_row *row)
{
    if (row->gauge != GAUGE_WATTS)
        return format_word("%s", row->state ? row->state : row->label);
    struct word basis = power_words_basis(builder->model);
    return format_word("%s", basis.text + (strncmp(basis.text, "the ", 4) == 0 ? 4 : 0));
}

static void add_gauge(const struct outline_builder *builder, const struct gauge_row *row)
{
    const struct gauge_ids *ids = &builder->outline->ids[row->scope];
    unsigned depth = row->state != NULL;
    add_lane(builder,
             (struct power_lane){POWER_LANE_WHOLE, row, *ids, depth,
                                 MAX(gauge_joint_peak(builder->whole, row, ids), row->least_top),
                                 .name = name_of(builder, row)});
    struct power_lane like = part_like(builder, row);
    for (size_t i = 0; ids->count > 1 && i < ids->count; i++)
        add_part(builder, like, &ids->items[i], depth + 1);
}

/* Else the machine's watts are those of one zone or of the battery, which has its own lane. */
static bool adds_up_zones(const struct outline_builder *builder)
{
    size_t count = 0;
    ARRAY_EACH (id, &builder->outline->ids[SCOPE_ZONE])
        count += power_zone_of(&builder->model->facts, (unsigned)*id).kind == ZONE_PACKAGE;
    return power_basis(builder->model) == WATTS_PACKAGES && count > 1;
}

/* A battery that has not discharged still has a status. */
static bool is_listed(const struct outline_builder *builder, const struct gauge_row *row)
{
    if (row->gauge == GAUGE_BATTERY_WATTS &&
        power_battery_of(builder->model, builder->whole).exists)
        return true;
    if (row->gauge == GAUGE_WATTS && !adds_up_zones(builder))
        return false;
    return row->home == HOME_POWER && builder->model->gauges_seen[row->gauge] &&
           gauge_is_in(builder->whole, row);
}

static bool is_of_meters(const struct power_lane *lane)
{
    return lane->row->gauge == GAUGE_WATTS || lane->row->gauge == GAUGE_ZONE_WATTS ||
           lane->row->gauge == GAUGE_BATTERY_WATTS;
}

/* The same watts appear on several lanes, and must look the same on each. */
static void share_scale(struct power_outline *self)
{
    self->top_watts = 0;
    ARRAY_EACH (lane, &self->lanes)
        if (is_of_meters(lane))
            self->top_watts = MAX(self->top_watts, lane->top);
    ARRAY_EACH (lane, &self->lanes) {
        lane->top = is_of_meters(lane) ? self->top_watts : lane->top;
        lane->has_own_scale = !is_of_meters(lane) && !lane->row->state;
    }
}

void power_outline_build(struct power_outline *self, const struct frame *frame)
{
    struct outline_builder builder = {self, frame->model, model_outline(frame->model)};
    bool has_heading[SCOPE_COUNT] = {0};
    power_outline_free(self);
    for (enum gauge_scope scope = 0; scope < SCOPE_COUNT; scope++)
        self->ids[scope] = gauge_ids_of(frame->machine, builder.whole, scope);
    GAUGE_EACH (row) {
        if (!is_listed(&builder, row))
            continue;
        if (row->state && !has_heading[row->scope])
            add_lane(&builder,
                     (struct power_lane){
                         POWER_LANE_STATES, row, self->ids[row->scope],
                         .name = format_word("%s states", gauge_words_scope(row->scope))});
        has_heading[row->scope] |= row->state != NULL;
        (row->scope == SCOPE_ZONE ? add_zones : add_gauge)(&builder, row);
    }
    share_scale(self);
}

void power_outline_free(struct power_outline *self)
{
    for (enum gauge_scope scope = 0; scope < SCOPE_COUNT; scope++)
        ARRAY_FREE(&self->ids[scope]);
    ARRAY_FREE(&self->lanes);
}
