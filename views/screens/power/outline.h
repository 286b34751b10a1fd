/* The Power screen's lanes, as a tree that the gauge table gives. */
#pragma once

#include "views/model/gauges/values.h"
#include "views/screens/frame/frame.h"

struct power_lane {
    enum {
        POWER_LANE_WHOLE,  /* a gauge of the whole machine */
        POWER_LANE_PART,   /* of one CPU, core, package or zone */
        POWER_LANE_ZONES,  /* only a heading, since they have no sum */
        POWER_LANE_STATES, /* all the residencies of the row's scope */
    } kind;
    const struct gauge_row *row;
    struct gauge_ids ids; /* a view of some of the outline's */
    unsigned depth;
    double top; /* the value that fills a cell */
    struct word name;
    bool has_own_scale; /* it is neither a share of the time nor a meter's watts */
};

/* A zeroed one is valid. */
struct power_outline {
    struct gauge_ids ids[SCOPE_COUNT];
    ARRAY(struct power_lane) lanes;
    double top_watts; /* of every meter's lane; zero without any */
};

/* By the whole history, so that lanes and scales hold still while the window moves. */
void power_outline_build(struct power_outline *self, const struct frame *frame);
void power_outline_free(struct power_outline *self);
