/* Charts below the lanes and on the same time axis. */
#pragma once

#include "views/model/gauges/values.h"
#include "views/screens/frame/frame.h"

void chart_place_wakes(struct view *view, struct area area);
/* A lane for each state. */
void chart_place_states(struct view *view, struct area area);
int chart_state_count(const struct selection *selection);
/* The timeline's part of the line, for a gauge of those ids together. `top` fills a cell. */
void chart_draw_gauge(const struct frame *frame, struct pen line, const struct gauge_row *row,
                      const struct gauge_ids *ids, double top);
