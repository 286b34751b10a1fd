/* A way of reading energy counters, and what the ways have in common. */
#pragma once

#include "decode/power/vocabulary.h"
#include "sources/live/collector.h"

/* Well within the time in which any counter can wrap. */
enum { SLEEPER_PACE_S = 10 };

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
    bool has_woken_cpu; /* a refresh has read one that may have been asleep */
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
    void *(*open)(struct collector_context *context, struct energy_zones *zones, int *error);
    /* It may add a note, and the zones of a package that has come online. */
    void (*read)(void *self, enum energy_occasion occasion, struct bytes *facts);
    void (*reattach)(void *self, unsigned cpu); /* as a collector's */
    void (*close)(void *self);
};

/* The id of the zone, or -1 if the list lacks it. */
int energy_source_find_zone(const struct energy_zones *zones, const struct energy_zone *zone);
/* Returns its id, or -1 if the list has it already or is full. */
int energy_source_add_zone(struct energy_zones *zones, struct energy_zone zone);
void energy_source_report(struct energy_zone *zone, int64_t hrtime_ns, double joules);

/* AMD's counters are of a whole package, though some kernels offer them again for each die. */
bool energy_source_is_amd(int root);

/* Whether this program has rights that its user lacks, from a set-id bit or from file
 * capabilities. Energy tells what others compute, so those rights are not used for it. */
bool energy_source_has_lent_rights(void);

/* Whether it was busy for most of the time between the last two refreshes. */
bool energy_source_is_busy(const struct collector_context *context, unsigned cpu);
/* Whether to make a reading that interrupts this CPU. One that may be asleep is seldom due, and
 * `zones` then has it that one was woken. */
bool energy_source_is_due(const struct collector_context *context, struct energy_zones *zones,
                          unsigned cpu, int64_t last_hrtime_ns);
