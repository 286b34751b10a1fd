#include "views/model/gauges/values.h"

#include <math.h>

static void add_id(struct gauge_ids *ids, int64_t id)
{
    size_t at = ARRAY_POSITION(ids, id);
    if (id >= 0 && (at == ids->count || ids->items[at] != id))
        *ARRAY_INSERT(ids, at) = id;
}

/* Negative when it is not known. */
static int64_t id_in(const struct processor *processor, enum gauge_scope scope)
{
    switch (scope) {
    case SCOPE_CPU: return processor->cpu;
    case SCOPE_CORE: return (int64_t)processor->place.core - 1;
    case SCOPE_PACKAGE: return (int64_t)processor->place.package - 1;
    case SCOPE_ZONE: return -1;
    default: return 0;
    }
}

struct gauge_ids gauge_ids_of(const struct machine *machine, const struct figures *figures,
                              enum gauge_scope scope)
{
    struct gauge_ids ids = {0};
    struct tally_range shared = figures_range(figures, CPU_PLATFORM, TALLY_GAUGE);
    ARRAY_EACH (processor, &machine->cpus)
        add_id(&ids, id_in(processor, scope));
    ARRAY_EACH (tally, &shared) {
        struct gauge_place place = {CPU_PLATFORM, tally_id(tally)};
        const struct gauge_row *row = gauge_row_at(place);
        if (row && row->scope == scope)
            add_id(&ids, gauge_id_at(place));
    }
    return ids;
}

bool gauge_is_in(const struct figures *figures, const struct gauge_row *row)
{
    ARRAY_EACH (lane, &figures->lanes) {
        struct tally_range range = figures_range(figures, (unsigned)lane->cpu, TALLY_GAUGE);
        ARRAY_EACH (tally, &range)
            if (gauge_of_series(tally_id(tally)) == row->gauge &&
                gauge_row_at((struct gauge_place){(unsigned)lane->cpu, tally_id(tally)}))
                return true;
    }
    return false;
}

static struct tally tally_of(const struct figures *figures, const struct gauge_row *row, int64_t id)
{
    if (id >= CPU_LIMIT)
        return (struct tally){0};
    struct gauge_place place = gauge_place_of(row, (unsigned)id);
    return figures_get(figures, place.lane, TALLY_GAUGE, place.series);
}

static double mean_steps(struct tally tally)
{
    return tally.count ? (double)tally.sum / (double)tally.count : (double)NAN;
}

static double steps_of(const struct gauge_row *row, struct tally tally)
{
    double steps =
        row->over_time == OVER_TIME_PEAK && tally.count ? (double)tally.max : mean_steps(tally);
    return gauge_is_known(steps) ? steps : (double)NAN;
}

double gauge_mean_of(const struct figures *figures, unsigned cpu, enum gauge gauge)
{
    return mean_steps(figures_get(figures, cpu, TALLY_GAUGE, gauge));
}

double gauge_value(const struct figures *figures, const struct gauge_row *row, unsigned id)
{
    return gauge_in_unit(row, steps_of(row, tally_of(figures, row, id)));
}

int64_t gauge_known_ns(const struct figures *figures, const struct gauge_row *row, unsigned id)
{
    return to_ns(tally_of(figures, row, id).count, NS_PER_US);
}

/* Tallies and cells say for how long a value was known, but not when. Only parts that were each
 * known nearly throughout are sure to have been known together. */
#define LEAST_KNOWN_SHARE 0.9

struct joint {
    double sum, max, weighed_sum, weight;
    double least_known_time, online_time;
    size_t count;
    bool lacks_any;
};

/* In a mean, each counts by the time for which it was known. `online_time` is its lane's. */
static void join(struct joint *joint, double steps, double known_time, double online_time)
{
    if (is_unknown(steps)) {
        joint->lacks_any = true;
        return;
    }
    joint->sum += steps;
    joint->max = MAX(joint->max, steps);
    joint->weighed_sum += steps * known_time;
    joint->weight += known_time;
    joint->least_known_time = joint->count ? MIN(joint->least_known_time, known_time) : known_time;
    joint->online_time = MAX(joint->online_time, online_time);
    joint->count++;
}

static bool was_known_together(struct joint joint)
{
    return !joint.lacks_any &&
           (joint.count == 1 || joint.least_known_time >= LEAST_KNOWN_SHARE * joint.online_time);
}

static double joint_value(const struct gauge_row *row, struct joint joint)
{
    if (joint.weight <= 0 || (row->across == ACROSS_NONE && joint.count + joint.lacks_any > 1) ||
        (row->across == ACROSS_SUM && !was_known_together(joint)))
        return NAN;
    return gauge_in_unit(row, row->across == ACROSS_SUM   ? joint.sum
                              : row->across == ACROSS_MAX ? joint.max
                                                          : joint.weighed_sum / joint.weight);
}

static unsigned lane_of(const struct gauge_row *row, int64_t id)
{
    return gauge_place_of(row, id < CPU_LIMIT ? (unsigned)id : 0).lane;
}

static double online_us(const struct figures *figures, unsigned lane)
{
    uint64_t all_ns = figures_total(figures, lane, TALLY_TIME).sum;
    uint64_t offline_ns = figures_get(figures, lane, TALLY_TIME, ACTIVITY_OFFLINE).sum;
    return (double)(all_ns - offline_ns) / NS_PER_US;
}

double gauge_joint_value(const struct figures *figures, const struct gauge_row *row,
                         const struct gauge_ids *ids)
{
    struct joint joint = {0};
    ARRAY_EACH (id, ids) {
        struct tally tally = tally_of(figures, row, *id);
        join(&joint, steps_of(row, tally), (double)tally.count,
             online_us(figures, lane_of(row, *id)));
    }
    return joint_value(row, joint);
}

double gauge_joint_peak(const struct figures *figures, const struct gauge_row *row,
                        const struct gauge_ids *ids)
{
    struct joint joint = {0};
    ARRAY_EACH (id, ids)
        join(&joint, (double)tally_of(figures, row, *id).max, 1, 1);
    return gauge_in_unit(row, row->across == ACROSS_SUM ? joint.sum : joint.max);
}

static struct gauge_cell cell_of(const struct timeline *timeline, const struct gauge_row *row,
                                 int64_t id, size_t column)
{
    if (id >= CPU_LIMIT)
        return (struct gauge_cell){0};
    struct gauge_place place = gauge_place_of(row, (unsigned)id);
    return timeline_gauge(timeline, place.lane, place.series)[column];
}

static double online_share(const struct timeline *timeline, unsigned lane, size_t column)
{
    const struct time_cell *cells = timeline_row(timeline, lane);
    double share = 0;
    for (size_t activity = 0; cells && activity < ACTIVITY_COUNT; activity++)
        share += activity == ACTIVITY_OFFLINE ? 0 : (double)cells[column].shares[activity];
    return share;
}

double gauge_joint_value_at(const struct timeline *timeline, const struct gauge_row *row,
                            const struct gauge_ids *ids, size_t column)
{
    struct joint joint = {0};
    ARRAY_EACH (id, ids) {
        struct gauge_cell cell = cell_of(timeline, row, *id, column);
        join(&joint, gauge_cell_steps(row, &cell), cell.known,
             online_share(timeline, lane_of(row, *id), column));
    }
    return joint_value(row, joint);
}
