/* One frame's questions and answers. Laying out fills it, and drawing only reads it. */
#pragma once

#include "views/model/cpus.h"
#include "views/model/wakers/wakers.h"
#include "views/screens/frame/view.h"
#include "views/text/format.h"

/* A row of the lanes, with its figures. */
struct selection {
    char name[64];
    struct row row;                    /* empty for CPU_ALL and CPU_PLATFORM */
    unsigned lane;                     /* of a group, its worst CPU */
    const struct processor *processor; /* whose states name the figures; may be NULL */
    struct idle_figures idle;
};

struct frame {
    const struct view *view;
    const struct screen *screen; /* the open one */
    const void *state;
    const struct list *focus;
    struct model *model; /* not const, since it keeps its answers */
    const struct monitor_status *status;
    const struct machine *machine;
    enum basis basis;
    int width, height;

    /* From lanes_query on. */
    const struct timeline *timeline;
    const struct figures *figures;
    char figures_label[80];
    struct idle_figures total;  /* of all CPUs added together */
    struct selection selection; /* the row that the panels describe */
    struct cpu_filter cpus;     /* its CPUs: every one for the "all" row */

    double watts, battery_watts; /* for the header; NaN when not known */

    struct wakers *kept_wakers; /* optional: gets those of all CPUs, if the headline needs them */

    char headline[256];        /* the screen's one sentence */
    char headline_sequel[128]; /* what a screen may add below that, for want of room */
    bool headline_is_alarm;
    bool headline_is_of_package;        /* that stays awake while its CPUs sleep */
    bool takes_stacks;                  /* which costs some process something */
    bool can_go_back;                   /* Esc would drop something of the screen's own */
    const char *keys, *list_keys;       /* the screen's hints, unless its layout has others */
    char warning[2 * TEXT_LIMIT_BYTES]; /* above the keys */
};
