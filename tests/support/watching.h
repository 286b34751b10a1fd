/* One trigger over a model that is fed chunk by chunk, as a live one is. */
#pragma once

#include "views/model/triggers.h"

struct watching {
    struct model *model;
    struct trigger_state watch;
    ARRAY(struct firing) firings; /* all so far */
};

/* The trigger must outlive it. Returns the sink to feed. */
struct chunk_sink watching_open(struct watching *self, const struct trigger *trigger);
void watching_close(struct watching *self);
