/* Disabled states and latency limits in words, the same on screens and in reports. */
#pragma once

#include "views/model/idle/limits.h"
#include "views/model/wakers/wakers.h"
#include "views/text/format.h"

/* Whether the activity is a state that was ruled out for most of the time. */
bool limit_words_is_barred(const struct idle_figures *idle, unsigned activity);
/* The activity's percentage; or "off" or "limit" for a barred state without any time. */
struct word limit_words_share(const struct idle_figures *idle, unsigned activity);
struct word limit_words_limit(struct latency_limit limit);

/* Each of these appends to `out`, and returns false when it has nothing to say. */

/* Such as "C3 is disabled by default on 4 CPUs". */
bool limit_words_disabled(struct model *model, const struct figures *figures,
                          struct cpu_filter cpus, char *out, size_t size);
/* Such as "a 20 µs limit (/dev/cpu_dma_latency) rules out C6 to C10". */
bool limit_words_latency_limit(struct model *model, const struct figures *figures,
                               struct cpu_filter cpus, char *out, size_t size);
/* The sentence for CPUs that the figures prove to sleep lightly because of a setting. */
bool limit_words_hindrance(struct model *model, const struct figures *figures, char *out,
                           size_t size);
