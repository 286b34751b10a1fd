/* The kernel reads a zone's register on its package's lead CPU, which is the first that came
 * online. So this thread goes to the first package's lead, and leaves the others mostly alone. */
#include "sources/linux/power/powercap.h"

#include "decode/support/text.h"
#include "sources/linux/sysfs.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <sched.h>
#include <stdio.h>
#include <unistd.h>

#define POWERCAP_FOLDER "sys/class/powercap"
/* More than a zone draws. It tells a wrap from a reset, and how soon a second wrap could come. */
#define MOST_ZONE_WATTS 1000.0
/* A counter rises in steps, which come more often than this. */
#define STEP_NS (10 * NS_PER_MS)
/* The least that is known, for a counter that does not give its own. */
#define LEAST_RANGE_UJ 65e9
#define SLOWEST_READ_NS (2 * NS_PER_MS)

enum { NAME_BYTES = 64, NO_CPU = -1, READ_TRIES = 4 };

struct powercap_counter {
    char folder[NAME_BYTES], name[NAME_BYTES]; /* such as "intel-rapl:0" and "package-0" */
    size_t zone;
    int package, die; /* whose lead CPU reads it */
    int lead, file;
    int64_t range_uj, last_uj; /* negative when not known */
    int64_t last_hrtime_ns;
};

struct powercap {
    const struct collector_context *context;
    struct energy_zones *zones;
    ARRAY(struct powercap_counter) counters;
    int root;
    unsigned looks_left; /* for new zones, since a CPU has arrived */
    bool has_told_of_gap;
};

static bool read_name(int root, const char *folder, char name[NAME_BYTES])
{
    return sysfs_text(root, name, NAME_BYTES, POWERCAP_FOLDER "/%s/name", folder) && name[0];
}

/* "package-1" or "package-1-die-0". */
static bool parse_package(const char *name, int *package, int *die)
{
    static const char start[] = "package-", middle[] = "-die-";
    char *end;
    if (!text_starts_with(name, start))
        return false;
    long number = strtol(name + strlen(start), &end, 10);
    *package = (int)CLAMP(number, 0, INT32_MAX);
    number = text_starts_with(end, middle) ? strtol(end + strlen(middle), NULL, 10) : -1;
    *die = (int)CLAMP(number, -1, INT32_MAX);
    return true;
}

static enum zone_kind kind_of(const char *name)
{
    return strcmp(name, "core") == 0        ? ZONE_CORES
           : strcmp(name, "uncore") == 0    ? ZONE_GRAPHICS
           : strcmp(name, "dram") == 0      ? ZONE_MEMORY
           : text_starts_with(name, "psys") ? ZONE_PLATFORM
                                            : ZONE_OTHER;
}

/* The parent of "intel-rapl:0:1" is "intel-rapl:0". */
static struct energy_zone describe(int root, const struct powercap_counter *counter)
{
    struct energy_zone zone = {kind_of(counter->name), .package = -1, .die = -1};
    char parent[NAME_BYTES], name[NAME_BYTES];
    text_copy(parent, sizeof parent, counter->folder);
    *strrchr(parent, ':') = '\0';
    if (parse_package(counter->name, &zone.package, &zone.die))
        zone.kind = ZONE_PACKAGE;
    else if (zone.kind != ZONE_PLATFORM && read_name(root, parent, name))
        parse_package(name, &zone.package, &zone.die);
    if (zone.kind != ZONE_PACKAGE) /* a further package's "psys-1" is the same platform */
        text_copy(zone.name, sizeof zone.name, zone.kind == ZONE_PLATFORM ? "psys" : counter->name);
    return zone;
}

/* Returns zero, or a negative errno. A package that comes back may get another's folder. */
static int open_file(int root, struct powercap_counter *counter)
{
    char path[2 * NAME_BYTES], name[NAME_BYTES];
    snprintf(path, sizeof path, POWERCAP_FOLDER "/%s/energy_uj", counter->folder);
    if (!read_name(root, counter->folder, name) || strcmp(name, counter->name) != 0)
        return -ENOENT;
    if (energy_source_has_lent_rights() && faccessat(root, path, R_OK, 0) != 0)
        return -errno;
    counter->file = openat(root, path, O_RDONLY | O_CLOEXEC);
    return counter->file < 0 ? -errno : 0;
}

/* AMD's `core` is the lead CPU's core alone. A zone that cannot be opened is added all the same,
 * or the other packages would pass for the machine. Returns as open_file does. */
static int add_counter(struct powercap *self, const char *folder, bool is_amd)
{
    struct powercap_counter counter = {.lead = NO_CPU, .file = -1, .last_uj = -1};
    text_copy(counter.folder, sizeof counter.folder, folder);
    if (!strchr(counter.folder, ':') || !read_name(self->root, counter.folder, counter.name))
        return -ENOENT;
    struct energy_zone zone = describe(self->root, &counter);
    int error = open_file(self->root, &counter);
    bool is_wanted =
        !(is_amd && zone.kind == ZONE_CORES) && (zone.kind != ZONE_OTHER || error != -ENOENT);
    zone.die = is_amd ? -1 : zone.die;
    int id = is_wanted ? energy_source_add_zone(self->zones, zone) : -1;
    if (id < 0) {
        if (!error)
            close(counter.file);
        return -ENOENT;
    }
    counter.zone = (size_t)id;
    counter.package = zone.kind == ZONE_PLATFORM ? 0 : zone.package;
    counter.die = zone.die;
    counter.range_uj = sysfs_number(self->root, POWERCAP_FOLDER "/%s/max_energy_range_uj", folder);
    *ARRAY_PUSH(&self->counters) = counter;
    return error;
}

/* intel-rapl-mmio repeats zones of intel-rapl, so it comes after that and adds only others. */
static int main_type_first(const struct dirent **one, const struct dirent **other)
{
    int order = ORDER(text_starts_with((*other)->d_name, "intel-rapl:"),
                      text_starts_with((*one)->d_name, "intel-rapl:"));
    return order ? order : versionsort(one, other);
}

static void powercap_close(void *state)
{
    struct powercap *self = state;
    ARRAY_EACH (counter, &self->counters)
        if (counter->file >= 0)
            close(counter->file);
    ARRAY_FREE(&self->counters);
    free(self);
}

/* Adds those that are new. Returns whether one of them can be read, and else may set an error. */
static bool add_counters(struct powercap *self, int *error)
{
    struct dirent **entries = NULL;
    int count = scandirat(self->root, POWERCAP_FOLDER, &entries, NULL, main_type_first);
    bool is_amd = count > 0 && energy_source_is_amd(self->root), has_any = false;
    for (int i = 0; i < count; i++) {
        int result = add_counter(self, entries[i]->d_name, is_amd);
        has_any |= result == 0;
        *error = result == -ENOENT ? *error : result;
        free(entries[i]);
    }
    free(entries);
    return has_any;
}

static void *powercap_open(struct collector_context *context, struct energy_zones *zones,
                           int *error)
{
    struct powercap *self = array_allocate(1, sizeof *self);
    *self = (struct powercap){context, zones, .root = context->machine->root};
    *error = 0;
    if (add_counters(self, error))
        return self;
    powercap_close(self);
    return NULL;
}

/* A CPU counts as online a little before its package has zones. */
static void powercap_reattach(void *state, unsigned cpu)
{
    struct powercap *self = state;
    (void)cpu;
    self->looks_left = 2;
}

/* Zero where the kernel does not say. */
static int64_t topology_id(int root, unsigned cpu, const char *what)
{
    int64_t id = sysfs_number(root, CPU_FOLDER "/cpu%u/topology/%s", cpu, what);
    return MAX(id, 0);
}

static int find_lead(const struct powercap *self, const struct powercap_counter *counter)
{
    ARRAY_EACH (online, &self->context->after) {
        unsigned cpu = (unsigned)online->cpu;
        if (topology_id(self->root, cpu, "physical_package_id") == counter->package &&
            (counter->die < 0 || topology_id(self->root, cpu, "die_id") == counter->die))
            return (int)cpu;
    }
    return NO_CPU;
}

/* A lead stays one until it goes offline. */
static void follow_cpus(struct powercap *self, bool are_all_new)
{
    bool has_arrival = self->looks_left > 0;
    if (has_arrival) {
        self->looks_left--;
        add_counters(self, &(int){0});
    }
    ARRAY_EACH (counter, &self->counters)
        if (are_all_new || (counter->lead == NO_CPU
                                ? has_arrival
                                : !cpu_time_of(&self->context->after, (unsigned)counter->lead)))
            counter->lead = find_lead(self, counter);
}

/* Negative when there is no number in the counter's range. */
static int64_t read_microjoules(const struct powercap_counter *counter)
{
    char text[24], *end;
    ssize_t length = pread(counter->file, text, sizeof text - 1, 0);
    text[MAX(length, 0)] = '\0';
    int64_t value = strtoll(text, &end, 10);
    bool fits = counter->range_uj <= 0 || value <= counter->range_uj;
    return end != text && *end == '\n' && fits ? value : -1;
}

static double joules_since_last(struct powercap *self, const struct powercap_counter *counter,
                                int64_t now_uj, int64_t hrtime_ns, struct bytes *facts)
{
    double most_uj =
        MOST_ZONE_WATTS * (double)(hrtime_ns - counter->last_hrtime_ns + STEP_NS) / NS_PER_US;
    double range_uj = counter->range_uj > 0 ? (double)counter->range_uj : LEAST_RANGE_UJ;
    if (now_uj < 0 || counter->last_uj < 0)
        return NAN;
    if (most_uj >= range_uj) {
        bool is_by_interval = self->context->settings->interval_ns >= /* and not by a stall */
                              (int64_t)(range_uj / MOST_ZONE_WATTS * NS_PER_US * 0.9);
        if (is_by_interval && !self->has_told_of_gap)
            fact_put_note(facts, NOTE_NO_ENERGY,
                          "An energy counter may wrap unseen in %.0f s; use a shorter --interval.",
                          floor(range_uj / 1e6 / MOST_ZONE_WATTS));
        self->has_told_of_gap |= is_by_interval;
        return NAN;
    }
    if (now_uj >= counter->last_uj)
        return (double)(now_uj - counter->last_uj) / 1e6;
    double wrapped_uj = range_uj - (double)(counter->last_uj - now_uj);
    return counter->range_uj > 0 && wrapped_uj <= most_uj ? wrapped_uj / 1e6 : (double)NAN;
}

/* The files go with a package's last CPU, also in a suspend, and new ones come with its first. */
static void read_counter(struct powercap *self, struct powercap_counter *counter,
                         struct bytes *facts)
{
    int64_t now_uj = -1;
    if (counter->file < 0)
        open_file(self->root, counter);
    /* A delay between the counter and the clock would move energy into the wrong span. */
    int64_t hrtime_ns = (int64_t)uv_hrtime();
    for (int tries = 0; tries < READ_TRIES && counter->file >= 0; tries++) {
        int64_t before_ns = hrtime_ns;
        now_uj = read_microjoules(counter);
        hrtime_ns = (int64_t)uv_hrtime();
        if (hrtime_ns - before_ns <= SLOWEST_READ_NS)
            break;
    }
    if (now_uj < 0 && counter->file >= 0) {
        close(counter->file);
        counter->file = -1;
    }
    energy_source_report(&self->zones->items[counter->zone], hrtime_ns,
                         joules_since_last(self, counter, now_uj, hrtime_ns, facts));
    counter->last_uj = now_uj;
    counter->last_hrtime_ns = hrtime_ns;
}

/* Moves this thread there, if its mask allows, and frees it again. A thread tends to wake where it
 * last ran, so the next refresh is likely to be that CPU's only wake-up. */
static bool move_to(int cpu, size_t online_count)
{
    cpu_set_t own[CPU_LIMIT / CPU_SETSIZE + 1], only[COUNT_OF(own)];
    if (sched_getaffinity(0, sizeof own, own) != 0 || !CPU_ISSET_S((size_t)cpu, sizeof own, own))
        return false;
    /* The answer leaves out CPUs that are offline, which a free thread must not lose. */
    if ((size_t)CPU_COUNT_S(sizeof own, own) >= online_count)
        memset(own, 0xff, sizeof own);
    CPU_ZERO_S(sizeof only, only);
    CPU_SET_S((size_t)cpu, sizeof only, only);
    if (sched_setaffinity(0, sizeof only, only) != 0)
        return false;
    sched_setaffinity(0, sizeof own, own);
    return true;
}

static void powercap_read(void *state, enum energy_occasion occasion, struct bytes *facts)
{
    struct powercap *self = state;
    const struct collector_context *context = self->context;
    follow_cpus(self, occasion == ENERGY_RESUME || self->counters.items[0].last_hrtime_ns == 0);
    int home = self->counters.items[0].lead;
    bool is_home_awake = occasion != ENERGY_REFRESH || home == NO_CPU || sched_getcpu() == home ||
                         energy_source_is_busy(context, (unsigned)home) ||
                         move_to(home, context->after.count);
    ARRAY_EACH (counter, &self->counters)
        if (occasion != ENERGY_REFRESH || counter->lead == NO_CPU || counter->last_hrtime_ns == 0 ||
            (counter->lead == home && is_home_awake) ||
            energy_source_is_due(context, self->zones, (unsigned)counter->lead,
                                 counter->last_hrtime_ns))
            read_counter(self, counter, facts);
}

const struct energy_source powercap_source = {"powercap", powercap_open, powercap_read,
                                              powercap_reattach, powercap_close};
