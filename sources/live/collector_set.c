#include "sources/live/collector_set.h"

void companions_open(struct companions *companions, struct station *station, struct bytes *facts)
{
    for (size_t i = 0; os_companions[i]; i++) {
        const struct collector *collector = os_companions[i];
        struct fault refusal = {0};
        if (!(collector->collects & station->settings->collect))
            continue;
        void *state = collector->open(station, &refusal);
        if (state)
            *ARRAY_PUSH(&companions->running) = (struct companion){collector, state};
        else
            note_put(facts, collector->refusal_topic, "%s", refusal.text);
    }
}

void companions_show(struct companions *companions, const struct address_list *routines,
                     struct bytes *facts)
{
    ARRAY_EACH (companion, &companions->running)
        if (companion->collector->look_at)
            companion->collector->look_at(companion->state, routines, facts);
}

int64_t companions_receive(struct companions *companions)
{
    int64_t earliest_ns = INT64_MAX;
    ARRAY_EACH (companion, &companions->running) {
        int64_t delivered_ns = companion->collector->receive
                                   ? companion->collector->receive(companion->state)
                                   : INT64_MAX;
        earliest_ns = MIN(earliest_ns, delivered_ns);
    }
    return earliest_ns;
}

int64_t companions_take_missed_ns(struct companions *companions)
{
    int64_t missed_ns = 0;
    ARRAY_EACH (companion, &companions->running)
        if (companion->collector->take_missed_ns)
            missed_ns += companion->collector->take_missed_ns(companion->state);
    return missed_ns;
}

void companions_poll(struct companions *companions, struct batch *out)
{
    ARRAY_EACH (companion, &companions->running)
        if (companion->collector->poll)
            companion->collector->poll(companion->state, out);
}

void companions_stop(struct companions *companions)
{
    ARRAY_EACH (companion, &companions->running)
        if (companion->collector->stop)
            companion->collector->stop(companion->state);
}

void companions_ask(struct companions *companions, const struct ask *ask)
{
    ARRAY_EACH (companion, &companions->running)
        if (companion->collector->ask)
            companion->collector->ask(companion->state, ask);
}

void companions_explain(const struct companions *companions, struct bytes *text, bool specimens)
{
    ARRAY_EACH (companion, &companions->running)
        if (companion->collector->explain)
            companion->collector->explain(companion->state, text, specimens);
}

void companions_close(struct companions *companions)
{
    ARRAY_EACH (companion, &companions->running)
        companion->collector->close(companion->state);
    ARRAY_FREE(&companions->running);
}
