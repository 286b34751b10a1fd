/* The idle states that the hardware measured, beside those that the OS requested. */
#pragma once

#include "views/model/power/power.h"
#include "views/screens/frame/frame.h"

/* Whether the capture has such counters, of cores or of packages. */
bool residency_is_counted(const struct model *model, enum gauge_scope scope);
/* Why it has neither, or NULL when it has some. */
const char *residency_missing(const struct model *model);

/* The timeline's part of the line, for some cores or packages together. It looks like a CPU's. */
void residency_draw_timeline(const struct frame *frame, struct pen line, enum gauge_scope scope,
                             const struct gauge_ids *ids);
struct cell residency_glyph_of(const struct model *model, const struct gauge_row *row);
void residency_draw_legend(const struct model *model, struct pen *pen, enum gauge_scope scope);
/* Such as "other 29%  C2 71%  C10 0%". The least of them give way. */
void residency_draw_shares(const struct frame *frame, struct pen *pen, enum gauge_scope scope,
                           const struct gauge_ids *ids);

/* The selected row's requests above what its cores and packages did. It needs no context. */
screen_painter residency_draw_panel;
/* Only the latter, under a title of their own. That is one line less, and none without counters. */
void residency_draw_measured(const struct frame *frame, struct panel *panel);
int residency_measured_lines(const struct frame *frame);
