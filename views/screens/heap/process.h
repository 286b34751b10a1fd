/* What the Heap screen and its summary say of a process. */
#pragma once

#include "views/model/heap/growth.h"
#include "views/screens/frame/view.h"
#include "views/text/format.h"

enum { GROWTH_WIDTH = 12, BYTES_WIDTH = 10, SHAPE_WIDTH = 10 };

/* The selection; or else what is on screen, up to the cursor. `label` may be NULL. */
struct span heap_span(const struct view *view, const struct model *model, char *label, size_t size);

bool process_is_own(const struct model *model, const struct process_growth *process);
/* Of the other processes that still run, the fastest that grows steadily, or else at all; or NULL.
 */
const struct process_growth *process_prime_suspect(const struct model *model,
                                                   const struct growth *growth);
/* Whether it grows steadily, in the span or over all the history. It may be NULL. */
bool process_is_suspicious(const struct process_growth *process);
/* Live, what has ended is of less use than anything that still runs. */
enum prominence process_prominence(const struct view *view, const struct process_growth *process);
struct word process_title(const struct model *model, const struct process_growth *process);
/* Its private memory, or else what its heap holds; a dash when that was not read. */
struct word process_format_size(const struct process_growth *process, bool is_private);

/* As for qsort: the greatest first. */
int heap_order_by_change(const struct trend *a, const struct trend *b);
int heap_order_by_size(const struct trend *a, const struct trend *b);
