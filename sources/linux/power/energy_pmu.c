/* Any CPU of a package can read its counters, so with only one a `read` interrupts nothing. Where
 * there are more, and for single cores, a CPU of each reads them as it enters idle. */
#include "sources/linux/power/energy_pmu.h"

#include "sources/linux/power/group_set.h"

#include <errno.h>
#include <math.h>

#define USUAL_SCALE_JOULES 0x1p-32

struct energy_event {
    const char *name;
    struct energy_zone zone;
};

static const struct energy_event package_events[] = {
    {"energy-pkg", {.kind = ZONE_PACKAGE}},
    {"energy-cores", {ZONE_CORES, .name = "core"}},
    {"energy-gpu", {ZONE_GRAPHICS, .name = "uncore"}},
    {"energy-ram", {ZONE_MEMORY, .name = "dram"}},
    {"energy-psys", {ZONE_PLATFORM, .name = "psys"}},
};
static const struct energy_event core_event = {"energy-core", {ZONE_CORES, .name = "core"}};

enum { PART_PACKAGES, PART_CORES, PART_COUNT };

struct energy_part {
    struct group_set *set;                           /* may be NULL */
    const struct energy_event *events[CYCLES_LIMIT]; /* of its counters */
    unsigned choices;                                /* of the set, when the shares were found */
};

/* One counter of one member. Those of a package's cores add up to a zone. */
struct energy_share {
    struct group_member *member;
    size_t index;
    int zone; /* negative where it would repeat another */
};

struct energy_pmu {
    struct collector_context *context;
    struct energy_zones *zones;
    struct energy_part parts[PART_COUNT];
    ARRAY(struct energy_share) shares;
    bool is_by_die; /* a package had several, with counters of their own, at the start */
};

static bool is_further_die(const struct group_set *set, const struct group_member *member)
{
    for (const struct group_member *other = set->members.items; other < member; other++)
        if (other->is_chosen && other->id == member->id)
            return true;
    return false;
}

/* Adds it if it is new. Negative if it has its counter already. */
static int claim_zone(struct energy_pmu *self, const struct energy_event *event, int package,
                      int die)
{
    struct energy_zone zone = event->zone;
    zone.package = zone.kind == ZONE_PLATFORM ? -1 : package;
    zone.die = zone.kind == ZONE_PLATFORM ? -1 : die;
    energy_source_add_zone(self->zones, zone);
    int id = energy_source_find_zone(self->zones, &zone);
    for (size_t i = 0; i < self->shares.count && event != &core_event; i++)
        if (self->shares.items[i].zone == id)
            return -1;
    return id;
}

static void add_shares(struct energy_pmu *self, struct energy_part *part)
{
    const struct group_set *set = part->set;
    const struct group_set *packages = self->parts[PART_PACKAGES].set;
    part->choices = set->choices;
    for (size_t cpu = 0; cpu < MIN(set->members.count, packages->members.count); cpu++) {
        struct group_member *member = &set->members.items[cpu];
        if (!member->is_chosen)
            continue;
        bool has_die = set == packages && (self->is_by_die || is_further_die(set, member));
        for (size_t i = 0; i < set->order.count; i++) {
            int zone = claim_zone(self, part->events[i], (int)packages->members.items[cpu].id,
                                  has_die ? (int)member->die : -1);
            *ARRAY_PUSH(&self->shares) = (struct energy_share){member, i, zone};
        }
    }
}

/* A set's members move only when it chooses among them anew. */
static void follow_choices(struct energy_pmu *self)
{
    bool has_changed = false;
    for (struct energy_part *part = self->parts; part < self->parts + PART_COUNT; part++)
        has_changed |= part->set && part->choices != part->set->choices;
    if (!has_changed)
        return;
    self->shares.count = 0;
    for (struct energy_part *part = self->parts; part < self->parts + PART_COUNT; part++)
        if (part->set)
            add_shares(self, part);
}

static void order_event(int root, struct group_order *order, struct energy_part *part,
                        const struct energy_event *event)
{
    if (!group_set_order(order, root, order->pmu, event->name))
        return;
    struct pmu_counter *counter = &order->counters[order->count - 1];
    counter->scale = counter->scale == 1 ? USUAL_SCALE_JOULES : counter->scale;
    part->events[order->count - 1] = event;
}

/* Packages that get no tracepoints are read all the same. */
static void open_packages(struct energy_pmu *self, int root, int *error)
{
    struct energy_part *part = &self->parts[PART_PACKAGES];
    struct group_order order = {"power", SCOPE_PACKAGE, .lacks_tsc = true, .is_unlogged = true,
                                .joins_dies = energy_source_is_amd(root)};
    for (size_t i = 0; i < COUNT_OF(package_events); i++)
        order_event(root, &order, part, &package_events[i]);
    if (order.count > 0)
        part->set = group_set_open(self->context, &order, error, &(struct fault){0});
    if (!part->set || part->set->chosen_count == 1)
        return;
    order.is_unlogged = false;
    struct group_set *logged = group_set_open(self->context, &order, NULL, &(struct fault){0});
    if (logged) {
        group_set_close(part->set);
        part->set = logged;
    }
    ARRAY_EACH (member, &part->set->members)
        self->is_by_die |= member->is_chosen && is_further_die(part->set, member);
}

static void open_cores(struct energy_pmu *self, int root)
{
    struct energy_part *part = &self->parts[PART_CORES];
    struct group_order order = {"power_core", SCOPE_CORE, .lacks_tsc = true};
    order_event(root, &order, part, &core_event);
    if (order.count > 0)
        part->set = group_set_open(self->context, &order, NULL, &(struct fault){0});
}

static void energy_pmu_close(void *state)
{
    struct energy_pmu *self = state;
    for (struct energy_part *part = self->parts; part < self->parts + PART_COUNT; part++)
        if (part->set)
            group_set_close(part->set);
    ARRAY_FREE(&self->shares);
    free(self);
}

static bool may_anyone_count(int root)
{
    char level[16];
    return sysfs_text(root, level, sizeof level, "proc/sys/kernel/perf_event_paranoid") &&
           (level[0] == '0' || level[0] == '-');
}

static void *energy_pmu_open(struct collector_context *context, struct energy_zones *zones,
                             int *error)
{
    int root = context->machine->root;
    *error = 0;
    if (!pmu_counter_has_pmu(root, "power"))
        return NULL;
    if (energy_source_has_lent_rights() && !may_anyone_count(root)) {
        *error = -EACCES;
        return NULL;
    }
    struct energy_pmu *self = array_allocate(1, sizeof *self);
    *self = (struct energy_pmu){.context = context, .zones = zones};
    open_packages(self, root, error);
    if (!self->parts[PART_PACKAGES].set) {
        energy_pmu_close(self);
        return NULL;
    }
    open_cores(self, root);
    follow_choices(self);
    return self;
}

static void read_set(struct energy_pmu *self, struct group_set *set, enum energy_occasion occasion)
{
    if (occasion != ENERGY_EDGE)
        group_set_gather(set, collector_now_ns(self->context));
    for (unsigned cpu = 0; cpu < set->members.count; cpu++) {
        struct group_member *member = &set->members.items[cpu];
        if (occasion != ENERGY_REFRESH ||
            (member->group && set->order.is_unlogged &&
             (set->chosen_count == 1 ||
              energy_source_is_due(self->context, self->zones, cpu, member->cycles.read_ns))))
            group_set_read(set, member);
    }
}

/* As far as all of the zone's counters have been read. A gap in any of them leaves it unknown. */
static void report_zone(struct energy_pmu *self, int id)
{
    struct energy_zone *zone = &self->zones->items[id];
    int64_t until_ns = INT64_MAX;
    ARRAY_EACH (share, &self->shares)
        if (share->zone == id && share->member->group)
            until_ns = MIN(until_ns, share->member->cycles.read_ns);
    double joules = until_ns == INT64_MAX ? NAN : 0;
    until_ns = until_ns == INT64_MAX ? (int64_t)uv_hrtime() : until_ns;
    if (until_ns <= zone->hrtime_ns)
        return;
    ARRAY_EACH (share, &self->shares) {
        if (share->zone != id)
            continue;
        struct meter *meter = &share->member->cycles.meters[share->index];
        meter_take(meter, zone->hrtime_ns);
        struct meter_part part = meter_take(meter, until_ns);
        joules += part.length_ns == until_ns - zone->hrtime_ns ? part.growth : (double)NAN;
    }
    energy_source_report(zone, until_ns, joules);
}

static void energy_pmu_read(void *state, enum energy_occasion occasion, struct bytes *facts)
{
    struct energy_pmu *self = state;
    (void)facts;
    for (struct energy_part *part = self->parts; part < self->parts + PART_COUNT; part++)
        if (part->set)
            read_set(self, part->set, occasion);
    follow_choices(self);
    for (int id = 0; id < (int)self->zones->count; id++)
        report_zone(self, id);
    ARRAY_EACH (share, &self->shares)
        if (share->zone < 0)
            meter_take(&share->member->cycles.meters[share->index], INT64_MAX);
}

static void energy_pmu_reattach(void *state, unsigned cpu)
{
    struct energy_pmu *self = state;
    for (struct energy_part *part = self->parts; part < self->parts + PART_COUNT; part++)
        if (part->set)
            group_set_reattach(part->set, cpu);
}

const struct energy_source energy_pmu_source = {"the power PMU", energy_pmu_open, energy_pmu_read,
                                                energy_pmu_reattach, energy_pmu_close};
