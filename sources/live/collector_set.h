/* The collectors that run beside the idle one, each for a kind of figure of its own. */
#pragma once

#include "sources/live/collector.h"

struct running_collector {
    const struct collector *collector;
    void *state;
};

struct collector_set {
    ARRAY(struct running_collector) running;
};

/* Opens those that the settings ask for, once the capture's time zero is known. Each that fails
 * leaves a note. */
void collector_set_open(struct collector_set *set, struct collector_context *context,
                        struct bytes *facts);
void collector_set_symbolize(struct collector_set *set, const struct address_list *routines);
/* The earliest of their answers. */
int64_t collector_set_receive(struct collector_set *set);
int64_t collector_set_take_missed_ns(struct collector_set *set);
void collector_set_poll(struct collector_set *set, struct batch *out);
void collector_set_conclude(struct collector_set *set, struct span span, int64_t watermark_ns,
                            struct batch *out);
void collector_set_reattach(struct collector_set *set, unsigned cpu);
void collector_set_mark_end(struct collector_set *set);
void collector_set_stop(struct collector_set *set);
void collector_set_deliver_last(struct collector_set *set, struct bytes *facts);
void collector_set_serve(struct collector_set *set, const struct live_request *request);
void collector_set_explain(const struct collector_set *set, struct bytes *text, bool raw_samples);
void collector_set_close(struct collector_set *set);
