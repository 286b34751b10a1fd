/* The HWP screen's panels. Each is about one CPU. */
#pragma once

#include "views/model/hwp/hwp.h"
#include "views/screens/frame/frame.h"

struct hwp_class {
    int64_t qos_class;
    struct hwp_request_view request;
};

/* A zeroed one is valid. */
struct hwp_panels {
    int turn;
    const struct last_values *last_values; /* for the owner to set before they are placed */
    struct selection cpu;

    struct list classes;
    int64_t domain, class_in_force;
    ARRAY(struct hwp_class) class_requests;

    struct list changes;
    ARRAY(struct hwp_change) newest_changes;
};

void hwp_panels_place(struct view *view, const struct frame *frame, struct hwp_panels *self,
                      struct area area);
void hwp_panels_free(struct hwp_panels *self);

/* The requested range as a bar, with the delivered performance marked in it. Its scale reaches at
 * least `top_percent`. */
void hwp_draw_range(struct pen *pen, int width, double top_percent, const struct hwp_figures *hwp);

enum { HWP_PANEL_LINES = 9 };
