/* The collectors that run beside the idle one, each for a kind of figure of its own. */
#pragma once

#include "sources/live/collector.h"

struct companion {
    const struct collector *collector;
    void *state;
};

struct companions {
    ARRAY(struct companion) running;
};

/* Opens those that the settings ask for, once the capture's time zero is known. Each that fails
 * leaves a note. */
void companions_open(struct companions *companions, struct station *station, struct bytes *facts);
void companions_show(struct companions *companions, const struct address_list *routines,
                     struct bytes *facts);
/* The earliest of their answers. */
int64_t companions_receive(struct companions *companions);
int64_t companions_take_missed_ns(struct companions *companions);
void companions_poll(struct companions *companions, struct batch *out);
void companions_stop(struct companions *companions);
void companions_ask(struct companions *companions, const struct ask *ask);
void companions_explain(const struct companions *companions, struct bytes *text, bool specimens);
void companions_close(struct companions *companions);
