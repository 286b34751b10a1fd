/* A run of facts as bytes, which is also how they are stored. */
#pragma once

#include "decode/event.h"
#include "decode/support/bytes.h"

/* About what a model needs for a fact, beside its text. */
enum { FACT_COST_BYTES = 110 };

/* Appends a fact and its text, which may be NULL. */
void fact_put(struct bytes *facts, const struct event *fact, const char *text);
/* Appends a note for the user; an empty one withdraws its topic. */
void fact_put_note(struct bytes *facts, enum note_topic topic, const char *format, ...)
    PRINTF_LIKE(3, 4);
/* Reads the next fact that this version knows. False at the end, or at damage. */
bool fact_next(struct reader *facts, struct event *fact, char text[TEXT_LIMIT_BYTES]);
