/* How activity looks. More ink means more awake, so a healthy machine looks blank. */
#pragma once

#include "views/model/machine.h"
#include "views/model/timeline.h"
#include "views/widgets/pen.h"

/* The `state_count` for these. Polling never looks like the deepest sleep, even as the only state.
 */
unsigned glyph_state_count(const struct processor *processor);
/* A state's look depends on how deep it lies among the processor's states. */
struct cell glyph_of_activity(unsigned activity, unsigned state_count);
/* The look that goes with machine_activity_name_in(). */
struct cell glyph_of_activity_in(const struct machine *machine, unsigned activity,
                                 unsigned state_count, struct span span);
/* Sums up the cell's time shares; state numbers are never averaged. Any loss in it shows. */
struct cell glyph_of_cell(const struct time_cell *cell, unsigned state_count);
/* Names each glyph; `present` says which activities are worth naming. */
void glyph_draw_legend(struct pen *pen, const struct processor *processor,
                       const bool present[ACTIVITY_COUNT]);
/* Only those of being awake and of each state. The deepest has no name where only polling exists.
 */
void glyph_draw_depths_legend(struct pen *pen, const char *awake_name, const char *const *names,
                              unsigned count);
void glyph_draw_suspension_legend(struct pen *pen);
/* Tells a CPU that is offline from a machine that is suspended. */
struct cell glyph_of_offline(const struct time_cell *cell);
/* Row `row`, from the bottom, of a column that `top` fills. NaN leaves it blank. */
struct cell glyph_of_value(double value, double top, unsigned colour, int row, int height);
