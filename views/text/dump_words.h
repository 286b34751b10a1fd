/* A dump in sentences. */
#pragma once

#include "views/model/dump/bugchecks.h"
#include "views/model/dump/dump.h"

enum { SENTENCE_BYTES = 400 };

/* For a screen that has only offsets to show. */
#define SYMBOLS_OFFER "--symbols adds names"

/* What a format, a machine, an origin of offsets or a code is called; NULL when it is not known. */
const char *dump_words_value_name(enum dump_item item, uint64_t value);
const char *dump_words_item_name(const struct model *model, enum dump_item item);
/* The one sentence. It claims only what the dump proves. */
void dump_words_summary(const struct model *model, char out[SENTENCE_BYTES]);
/* Such as "DPC_WATCHDOG_VIOLATION (0x133) on CPU 10, after 2 h, build 19041". */
void dump_words_title(const struct model *model, char out[SENTENCE_BYTES]);
struct explanation dump_words_explanation(const struct model *model);
/* A bugcheck's parameter and what it means. */
void dump_words_parameter(const struct model *model, size_t index, char out[SENTENCE_BYTES]);
