/* What the user should know before trusting the figures. */
#pragma once

#include "views/model/model.h"

enum { WARNING_LIMIT = NOTE_TOPIC_COUNT + 8 };

struct warnings {
    size_t count;
    char texts[WARNING_LIMIT][TEXT_LIMIT_BYTES]; /* gravest first */
};

void warnings_collect(const struct model *model, struct warnings *warnings);
/* Room for one more, which starts empty. */
char *warnings_next(struct warnings *warnings);
/* Why a CPU that ignores an IPI would go unnoticed, or NULL when it would not. */
const char *warnings_silence_unavailable(const struct model *model);
/* That reason with its consequence. Returns `out`. */
const char *warnings_unseen_silence(const struct model *model, char out[TEXT_LIMIT_BYTES]);
bool warnings_is_truncated(const struct model *model);
