/* Tells growth from turnover, in a heap whose tracing began late. What was allocated before then is
 * freed with no known size or stack, so a full cache that replaces its entries seems to grow. */
#pragma once

#include "views/model/heap/figures.h"

/* Gives SHAPE_TURNOVER to each stack that may only replace older memory within the span, and to the
 * heap if they make up most of its change. */
void turnover_judge(const struct growth *growth, struct process_growth *process, struct span span);
