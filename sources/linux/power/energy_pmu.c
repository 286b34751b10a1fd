/* Any CPU of a package can read its counters, so with only one a `read` interrupts nothing. Where
 * there are more, and for single cores, a CPU of each reads them as it enters idle. */
#include "sources/linux/power/energy_pmu.h"

#include "decode/power/meter.h"
#include "sources/linux/budget.h"
#include "sources/linux/power/counter_group.h"

#include <errno.h>
#include <math.h>
#include <sched.h>
#include <unistd.h>

#define USUAL_SCALE_JOULES 0x1p-32
/* More than the system's counters round by. A CPU that has run for so long, and has logged no
 * entry into idle, is still awake; or else its group has stopped. */
#define SURELY_AWAKE_NS (20 * NS_PER_MS)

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

enum { SITE_COUNTER_LIMIT = COUNT_OF(package_events) };

/* The counters of one package, die or core, on the CPU that the PMU names for it. */
struct energy_site {
    unsigned cpu;
    size_t count;
    struct pmu_counter kinds[SITE_COUNTER_LIMIT];
    struct site_counter {
        size_t zone;
        int file; /* where there is no group */
        uint64_t last;
        struct meter joules; /* by uv_hrtime */
    } counters[SITE_COUNTER_LIMIT];
    struct counter_group *group;
    bool is_open;
    int64_t read_hrtime_ns, busy_ns; /* at the last reading */
};

struct energy_pmu {
    const struct collector_context *context;
    struct energy_zones *zones;
    ARRAY(struct energy_site) sites; /* the packages', and then the cores' */
    size_t package_site_count;
    int root;
    bool is_amd;
    bool is_settled; /* no more zones can be added */
    struct group_plan plan;
    bool has_plan;
    size_t online_count; /* when the sites were opened */
    bool has_stopped;    /* one of them */
};

static bool is_counted(const struct energy_pmu *self, int id)
{
    ARRAY_EACH (site, &self->sites)
        for (size_t i = 0; i < site->count; i++)
            if ((int)site->counters[i].zone == id)
                return true;
    return false;
}

/* Only the counters of cores add up. Any other of a zone that has one would repeat it. */
static void add_counter(struct energy_pmu *self, struct energy_site *site, const char *pmu,
                        const struct energy_event *event, int package, int die)
{
    struct pmu_counter kind;
    struct energy_zone zone = event->zone;
    if (!pmu_counter_find(self->root, pmu, event->name, &kind))
        return;
    zone.package = zone.kind == ZONE_PLATFORM ? -1 : package;
    zone.die = zone.kind == ZONE_PLATFORM ? -1 : die;
    if (!self->is_settled)
        energy_source_add_zone(self->zones, zone);
    int id = energy_source_find_zone(self->zones, &zone);
    if (id < 0 || (event != &core_event && is_counted(self, id)))
        return;
    kind.scale = kind.scale == 1 ? USUAL_SCALE_JOULES : kind.scale;
    site->kinds[site->count] = kind;
    site->counters[site->count++] = (struct site_counter){(size_t)id, .file = -1};
}

static int package_of(const struct energy_pmu *self, unsigned cpu)
{
    return energy_source_topology_id(self->root, cpu, "physical_package_id");
}

/* Negative unless each die has counters of its own. */
static int die_of(const struct energy_pmu *self, const struct cpu_set *named, unsigned cpu)
{
    bool is_by_die = false;
    ARRAY_EACH (zone, self->zones)
        is_by_die |= zone->die >= 0;
    for (unsigned other = 0; other < CPU_LIMIT && !self->is_settled && !is_by_die; other++)
        is_by_die = named->has[other] && other != cpu && !self->is_amd &&
                    package_of(self, other) == package_of(self, cpu);
    return is_by_die ? energy_source_topology_id(self->root, cpu, "die_id") : -1;
}

static void find_sites(struct energy_pmu *self, const char *pmu, const struct energy_event *events,
                       size_t event_count)
{
    struct cpu_set named;
    pmu_counter_read_cpus(self->root, pmu, &named);
    for (unsigned cpu = 0; cpu < CPU_LIMIT; cpu++) {
        if (!named.has[cpu])
            continue;
        struct energy_site site = {.cpu = cpu};
        int package = package_of(self, cpu), die = die_of(self, &named, cpu);
        for (size_t i = 0; i < event_count; i++)
            add_counter(self, &site, pmu, &events[i], package, die);
        if (site.count > 0)
            *ARRAY_PUSH(&self->sites) = site;
    }
}

static void close_site(struct energy_site *site)
{
    counter_group_close(site->group);
    site->group = NULL;
    site->is_open = false;
    for (size_t i = 0; i < site->count; i++) {
        if (site->counters[i].file >= 0)
            close(site->counters[i].file);
        site->counters[i].file = -1;
        meter_free(&site->counters[i].joules);
    }
}

static void close_sites(struct energy_pmu *self)
{
    ARRAY_EACH (site, &self->sites)
        close_site(site);
    self->sites.count = 0;
}

/* A package that gets no group is read all the same, but a core is not. Returns zero, or a
 * negative errno. */
static int open_site(struct energy_pmu *self, struct energy_site *site)
{
    bool is_core = site >= self->sites.items + self->package_site_count;
    int error = -EMFILE;
    if (self->has_plan && (is_core || self->package_site_count > 1) &&
        budget_grant_descriptors(site->count + 1) > site->count) {
        do
            site->group =
                counter_group_open(&self->plan, site->cpu, site->kinds, site->count, &error);
        while (error == -ENOMEM && counter_group_shrink_plan(&self->plan));
    }
    for (size_t i = 0; i < site->count && !site->group && !is_core; i++) {
        site->counters[i].file = pmu_counter_open(&site->kinds[i], site->cpu, -1);
        error = MIN(site->counters[i].file, 0);
        if (error)
            break;
    }
    if (error)
        close_site(site);
    site->is_open = !error;
    return error;
}

/* Returns zero if any is open, and else the first error, if there was one. */
static int open_sites(struct energy_pmu *self)
{
    int first_error = 0;
    bool has_any = false;
    close_sites(self);
    find_sites(self, "power", package_events, COUNT_OF(package_events));
    self->package_site_count = self->sites.count;
    bool has_cores = self->is_amd && pmu_counter_has_pmu(self->root, "power_core");
    self->online_count = self->context->after.count;
    self->has_plan =
        (has_cores || self->sites.count > 1) &&
        counter_group_plan(self->context, has_cores ? self->online_count : self->sites.count,
                           &self->plan);
    if (has_cores && self->has_plan)
        find_sites(self, "power_core", &core_event, 1);
    ARRAY_EACH (site, &self->sites) {
        int error = open_site(self, site);
        first_error = first_error ? first_error : error;
        has_any |= site->is_open;
    }
    self->has_stopped = false;
    return has_any ? 0 : first_error;
}

static void energy_pmu_close(void *state)
{
    struct energy_pmu *self = state;
    close_sites(self);
    ARRAY_FREE(&self->sites);
    free(self);
}

static bool may_anyone_count(int root)
{
    char level[16];
    return sysfs_text(root, level, sizeof level, "proc/sys/kernel/perf_event_paranoid") &&
           (level[0] == '0' || level[0] == '-');
}

static void *energy_pmu_open(const struct collector_context *context, struct energy_zones *zones,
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
    *self = (struct energy_pmu){context, zones, .root = root, .is_amd = energy_source_is_amd(root)};
    *error = open_sites(self);
    self->is_settled = true;
    if (!*error && self->sites.count > 0)
        return self;
    energy_pmu_close(self);
    return NULL;
}

static bool read_now(struct energy_site *site, struct group_reading *reading)
{
    struct energy_timing timing = {0};
    while (energy_source_should_try(&timing)) {
        if (site->group && !counter_group_read(site->group, reading))
            return false;
        for (size_t i = 0; i < site->count && !site->group; i++)
            if (!pmu_counter_read(site->counters[i].file, &reading->counts[i]))
                return false;
    }
    reading->hrtime_ns = timing.hrtime_ns;
    return true;
}

static void read_site(struct energy_pmu *self, struct energy_site *site, bool is_forced)
{
    const struct cpu_time *time = cpu_time_of(&self->context->after, site->cpu);
    int64_t busy_ns = time ? time->busy_ns : site->busy_ns;
    struct group_reading reading = {0};
    bool is_due = is_forced || sched_getcpu() == (int)site->cpu;
    bool is_logged = !is_due && site->group && counter_group_take(site->group, &reading);
    if (site->group)
        is_due |= !is_logged && busy_ns - site->busy_ns >= SURELY_AWAKE_NS;
    else
        is_due |= self->package_site_count == 1 ||
                  energy_source_is_due(self->context, site->cpu, site->read_hrtime_ns);
    if (!is_due && !is_logged)
        return;
    if (is_due && !read_now(site, &reading)) {
        close_site(site);
        self->has_stopped = true;
        return;
    }
    site->read_hrtime_ns = reading.hrtime_ns;
    site->busy_ns = busy_ns;
    for (size_t i = 0; i < site->count; i++) {
        struct site_counter *counter = &site->counters[i];
        int64_t growth = (int64_t)(reading.counts[i] - counter->last); /* also across a wrap */
        meter_add(&counter->joules, reading.hrtime_ns, (double)growth * site->kinds[i].scale);
        counter->last = reading.counts[i];
    }
}

/* As far as all of the zone's counters have been read. */
static void report_zone(struct energy_pmu *self, size_t id, bool is_first)
{
    int64_t until_ns = INT64_MAX;
    double joules = 0;
    ARRAY_EACH (site, &self->sites)
        for (size_t i = 0; i < site->count; i++)
            if (site->counters[i].zone == id)
                until_ns = MIN(until_ns, meter_read_until_ns(&site->counters[i].joules));
    struct energy_zone *zone = &self->zones->items[id];
    bool is_readable = until_ns != INT64_MIN && until_ns != INT64_MAX;
    until_ns = is_readable ? until_ns : (int64_t)uv_hrtime();
    if (until_ns <= zone->hrtime_ns && !is_first)
        return;
    ARRAY_EACH (site, &self->sites)
        for (size_t i = 0; i < site->count; i++)
            if (site->counters[i].zone == id)
                joules += meter_take(&site->counters[i].joules, until_ns).growth;
    energy_source_report(zone, until_ns, is_readable && !is_first ? joules : (double)NAN);
}

/* A CPU that goes offline ends its group, and the PMU then names another. */
static void energy_pmu_read(void *state, enum energy_occasion occasion, struct bytes *facts)
{
    struct energy_pmu *self = state;
    (void)facts;
    bool has_changed = self->has_stopped || self->online_count != self->context->after.count;
    bool starts_afresh = occasion == ENERGY_RESUME || (occasion == ENERGY_REFRESH && has_changed);
    if (starts_afresh)
        open_sites(self);
    ARRAY_EACH (site, &self->sites)
        if (site->is_open)
            read_site(self, site, starts_afresh || occasion != ENERGY_REFRESH);
    for (size_t id = 0; id < self->zones->count; id++)
        report_zone(self, id, starts_afresh);
}

const struct energy_source energy_pmu_source = {"the power PMU", energy_pmu_open, energy_pmu_read,
                                                energy_pmu_close};
