/* Turns readings of energy counters into each zone's watts, and into the machine's. */
#pragma once

#include "decode/batch.h"
#include "decode/power/meter.h"
#include "decode/recording/span.h"

/* A zeroed one is valid. */
struct zones {
    ARRAY(struct zone {
        enum zone_kind kind;
        bool has_counted; /* its counter has been seen to rise */
        struct meter joules;
        struct meter machine_joules; /* the same, but taken only as far as its peers are read */
    }) all;                          /* by id */
    enum watts_basis basis;
};

/* Its id is the count of those before it. `package` is negative where it has none. False, with
 * nothing added, at ZONE_LIMIT. */
bool zones_add(struct zones *zones, const char *name, enum zone_kind kind, int package,
               struct bytes *facts);
/* Call once, after those of the start have been added. Says which kind gives the machine's watts,
 * if any. A package that is added later counts from its first reading on. */
enum watts_basis zones_settle(struct zones *zones, struct bytes *facts);
/* As meter_add, once they are settled. A growth that no machine could draw, or a fall, counts as
 * unknown. So does none at all from a counter that has never risen, since firmware leaves some
 * unfed; but graphics that are switched off do draw nothing. The machine's watts wait for each of
 * their zones, so give NaN for one that cannot be read. */
void zones_add_reading(struct zones *zones, size_t id, int64_t time_ns, double joules);
/* Gives the means for a span that has just ended. */
void zones_conclude(struct zones *zones, struct span span, struct event_list *events);
/* The same for the span that a COMMAND's end has closed. The last reading comes a little later, and
 * all of it counts: a share by time would drop some of a short run's joules. */
void zones_conclude_last(struct zones *zones, struct span span, struct event_list *events);
void zones_free(struct zones *zones);
