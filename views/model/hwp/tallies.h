/* The tallies of HWP events. */
#pragma once

#include "views/model/figures.h"
#include "views/model/tracks.h"

/* `times` picks the events, and `span` the time between them. Without such events, which come with
 * every chunk once they have begun, it adds nothing and costs little. */
void hwp_add_tallies(struct figures *figures, const struct tracks *tracks, struct span span,
                     struct span times);
