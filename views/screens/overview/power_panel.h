/* Watts and package states, on the timeline of the CPUs above them. */
#pragma once

#include "views/model/power/power.h"
#include "views/screens/frame/frame.h"

/* A zeroed one is valid. */
struct power_panel {
    struct power_zones package_zones; /* if they make up the machine's watts */
    struct gauge_ids packages;        /* that count their states */
    bool has_machine, has_battery;
    bool is_split; /* each package has its own lanes */
    struct power_battery battery;
};

/* Finds what the capture has. Returns the lines that it would fill: none for nothing. */
int power_panel_prepare(const struct frame *frame, struct power_panel *self);
/* After lanes_query, takes at most `lines` off the top. In fewer than it would fill, the packages
 * share their lanes, and then lanes give way. */
void power_panel_place(struct view *view, const struct frame *frame, struct power_panel *self,
                       struct area *rest, int lines);
void power_panel_free(struct power_panel *self);

enum { POWER_PANEL_LABEL_WIDTH = 17 }; /* with less, its labels are shortened */
