/* A way of reading energy counters, and what the ways have in common. */
#pragma once

#include "decode/power/vocabulary.h"
#include "sources/live/collector.h"

/* A zone's package and die are negative where it has none. */
struct energy_zone {
    enum zone_kind kind;
    int package, die;
    char name[32]; /* as powercap has it, such as "dram". A package's goes by its numbers. */

    /* The source sets these at each reading, and the collector clears them. */
    bool is_fresh;
    int64_t hrtime_ns; /* as uv_hrtime gives it */
    double joules;     /* since the last reading, or NaN */
};

struct energy_zones {
    struct energy_zone *items; /* by id */
    size_t count, capacity;
};

enum energy_occasion {
    ENERGY_REFRESH, /* a zone may be left for later, to let a CPU sleep */
    ENERGY_EDGE,    /* the start or the end: all are read */
    ENERGY_RESUME,  /* all are read, and the kernel may have stopped or replaced counters */
};

struct energy_source {
    const char *name;
    /* Adds its zones, and keeps the list. NULL if it can read none, with a negative errno, or with
     * zero if the machine has none. */
    void *(*open)(const struct collector_context *context, struct energy_zones *zones, int *error);
    /* It may add a note. */
    void (*read)(void *self, enum energy_occasion occasion, struct bytes *facts);
    void (*close)(void *self);
};

/* The id of the zone, or -1 if the list lacks it. */
int energy_source_find_zone(const struct energy_zones *zones, const struct energy_zone *zone);
/* Returns its id, or -1 if the list has it already or is full. */
int energy_source_add_zone(struct energy_zones *zones, struct energy_zone zone);
void energy_source_report(struct energy_zone *zone, int64_t hrtime_ns, double joules);

/* AMD's counters are of a whole package, though some kernels offer them again for each die. */
bool energy_source_is_amd(int root);
/* `what` is "physical_package_id" or "die_id". Zero where the kernel does not say. */
int energy_source_topology_id(int root, unsigned cpu, const char *what);

/* Whether this program has rights that its user lacks, from a set-id bit or from file
 * capabilities. Energy tells what others compute, so those rights are not used for it. */
bool energy_source_has_lent_rights(void);

/* Whether it was busy for most of the time between the last two refreshes. */
bool energy_source_is_busy(const struct collector_context *context, unsigned cpu);
/* Whether to make a reading that interrupts this CPU. One that may be asleep is seldom due. */
bool energy_source_is_due(const struct collector_context *context, unsigned cpu,
                          int64_t last_hrtime_ns);

/* A delay between a counter and the clock would move energy into the wrong span. So a read is
 * made `while (energy_source_should_try(&timing))`, from a zeroed timing, which then dates it. */
struct energy_timing {
    int64_t hrtime_ns;
    int tries;
};

bool energy_source_should_try(struct energy_timing *timing);
