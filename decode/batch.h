/* What a decoder hands on: events that still need merging, and facts, which do not. */
#pragma once

#include "decode/event.h"
#include "decode/fact.h"

struct batch {
    struct event_list events; /* in time order within each CPU */
    struct bytes facts;       /* as fact_put wrote them */
};

struct batch_sink {
    void (*take)(void *context, struct batch *batch); /* and empties it */
    void *context;
};

void batch_clear(struct batch *batch);
/* Appends `from` to `to`, and empties it. */
void batch_move(struct batch *to, struct batch *from);
void batch_free(struct batch *batch);
