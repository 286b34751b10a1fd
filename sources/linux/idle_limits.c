#include "sources/linux/idle_limits.h"

static void *limits_open(struct station *station, struct fault *fault)
{
    (void)fault;
    struct batch opening = {0};
    if (os_has_one_idle_state(station->machine))
        event_add(&opening.events, EVENT_ONE_IDLE_STATE, CPU_ALL, 0);
    station->early.take(station->early.context, &opening);
    batch_free(&opening);
    return station;
}

static void limits_poll(void *context, struct batch *out)
{
    (void)context;
    (void)out;
}

static void limits_close(void *context)
{
    (void)context;
}

const struct collector idle_limits_collector = {
    .name = "idle limits",
    .description = "what narrows the choice of an idle state",
    .collects = COLLECT_IDLE,
    .open = limits_open,
    .poll = limits_poll,
    .close = limits_close,
};
