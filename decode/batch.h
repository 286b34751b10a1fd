/* What a decoder hands on: events that still need merging, and facts, which do not. */
#pragma once

#include "decode/event.h"
#include "decode/support/bytes.h"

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

/* Appends a fact and its text, which may be NULL. */
void fact_put(struct bytes *facts, const struct event *fact, const char *text);
/* Appends a note for the user; an empty one withdraws its topic. */
void fact_put_note(struct bytes *facts, enum note_topic topic, const char *format, ...)
    PRINTF_LIKE(3, 4);
/* Reads the next fact that this version knows. False at the end, or at damage. */
bool fact_next(struct reader *facts, struct event *fact, char text[TEXT_LIMIT_BYTES]);
