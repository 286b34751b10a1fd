/* Turns what sources log about performance into the events that are stored.
 *
 * It takes them in time order, moves each to the CPU that it is about, lets the fuller of two
 * accounts of one thing win, and resolves package control. What depends on a rundown is settled
 * here too, since a decoder may meet that rundown after the events that it explains. */
#pragma once

#include "decode/batch.h"
#include "decode/support/id_map.h"

struct hwp_cpu {
    struct hwp_request request;
    uint8_t request_rank;
    bool has_exact[MEASURE_COUNT];
    int64_t utility_ns; /* of its last EVENT_UTILITY */
    uint32_t nominal_mhz;
    uint16_t domain;      /* plus one */
    bool domain_is_known; /* from a rundown, and not a guess */
    /* From registers. */
    uint16_t package;
    uint8_t nominal_level, highest_level;
    uint32_t level_khz;
    bool has_requested_mhz;
};

struct hwp_package {
    uint64_t request; /* zero until it is seen */
    bool is_told;     /* as a domain's request, which it is only while a CPU follows it */
};

/* Zero it, and set `out` and `facts`. */
struct hwp_reducer {
    struct event_sink out;
    struct bytes *facts;
    int64_t resumed_ns;     /* set it when a suspension ends: no utility reaches back over one */
    uint8_t implementation; /* plus one */
    bool is_not_intel, has_begun, has_seen_hwp, has_seen_classes;
    ARRAY(struct hwp_cpu) cpus;         /* by id */
    ARRAY(struct hwp_package) packages; /* by id plus one */
    ARRAY(uint64_t) concurrency_ticks;
    struct id_map concurrency_places;
};

void hwp_reducer_add(struct hwp_reducer *reducer, const struct event *event);
void hwp_reducer_free(struct hwp_reducer *reducer);
