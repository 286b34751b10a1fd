/* Charts of the selected row, below the lanes and on the same time axis. */
#pragma once

#include "views/screens/frame/frame.h"

void chart_place_wakes(struct view *view, struct area area);
/* A lane for each state. */
void chart_place_states(struct view *view, struct area area);
int chart_state_count(const struct selection *selection);
