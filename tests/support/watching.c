#include "tests/support/watching.h"

static void take(void *context, struct chunk chunk)
{
    struct watching *self = context;
    model_take(self->model, chunk);
    if (chunk_type(chunk) != CHUNK_EVENTS)
        return;
    triggers_check(&self->watch, self->model);
    ARRAY_EACH (firing, &self->watch.firings)
        *ARRAY_PUSH(&self->firings) = *firing;
}

struct chunk_sink watching_open(struct watching *self, const struct trigger *trigger)
{
    *self = (struct watching){.model = model_create(&(struct model_settings){.history_bytes = MIB}),
                              .watch = {.triggers = trigger, .count = 1}};
    return (struct chunk_sink){take, self};
}

void watching_close(struct watching *self)
{
    triggers_free(&self->watch);
    model_destroy(self->model);
    ARRAY_FREE(&self->firings);
}
