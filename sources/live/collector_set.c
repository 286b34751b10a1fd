#include "sources/live/collector_set.h"

void collector_set_open(struct collector_set *set, struct collector_context *context,
                        struct bytes *facts)
{
    for (size_t i = 0; os_auxiliary_collectors[i]; i++) {
        const struct collector *collector = os_auxiliary_collectors[i];
        struct fault refusal = {0};
        if (!(collector->collects & context->settings->collect))
            continue;
        void *state = collector->open(context, &refusal);
        if (state)
            *ARRAY_PUSH(&set->running) = (struct running_collector){collector, state};
        else if (collector->refusal_topic != NOTE_NO_IDLE)
            fact_put_note(facts, collector->refusal_topic, "%s", refusal.text);
    }
}

void collector_set_symbolize(struct collector_set *set, const struct address_list *routines)
{
    ARRAY_EACH (running, &set->running)
        if (running->collector->symbolize)
            running->collector->symbolize(running->state, routines);
}

int64_t collector_set_receive(struct collector_set *set)
{
    int64_t earliest_ns = INT64_MAX;
    ARRAY_EACH (running, &set->running) {
        int64_t delivered_ns =
            running->collector->receive ? running->collector->receive(running->state) : INT64_MAX;
        earliest_ns = MIN(earliest_ns, delivered_ns);
    }
    return earliest_ns;
}

int64_t collector_set_take_missed_ns(struct collector_set *set)
{
    int64_t missed_ns = 0;
    ARRAY_EACH (running, &set->running)
        if (running->collector->take_missed_ns)
            missed_ns += running->collector->take_missed_ns(running->state);
    return missed_ns;
}

void collector_set_poll(struct collector_set *set, struct batch *out)
{
    ARRAY_EACH (running, &set->running)
        if (running->collector->poll)
            running->collector->poll(running->state, out);
}

void collector_set_conclude(struct collector_set *set, struct span span, int64_t watermark_ns,
                            struct batch *out)
{
    ARRAY_EACH (running, &set->running)
        if (running->collector->conclude)
            running->collector->conclude(running->state, span, watermark_ns, out);
}

void collector_set_reattach(struct collector_set *set, unsigned cpu)
{
    ARRAY_EACH (running, &set->running)
        if (running->collector->reattach)
            running->collector->reattach(running->state, cpu);
}

void collector_set_mark_end(struct collector_set *set)
{
    ARRAY_EACH (running, &set->running)
        if (running->collector->mark_end)
            running->collector->mark_end(running->state);
}

void collector_set_stop(struct collector_set *set)
{
    ARRAY_EACH (running, &set->running)
        if (running->collector->stop)
            running->collector->stop(running->state);
}

void collector_set_deliver_last(struct collector_set *set, struct bytes *facts)
{
    ARRAY_EACH (running, &set->running)
        if (running->collector->deliver_last)
            running->collector->deliver_last(running->state, facts);
}

void collector_set_serve(struct collector_set *set, const struct live_request *request)
{
    ARRAY_EACH (running, &set->running)
        if (running->collector->serve)
            running->collector->serve(running->state, request);
}

void collector_set_explain(const struct collector_set *set, struct bytes *text, bool raw_samples)
{
    ARRAY_EACH (running, &set->running)
        if (running->collector->explain)
            running->collector->explain(running->state, text, raw_samples);
}

void collector_set_close(struct collector_set *set)
{
    ARRAY_EACH (running, &set->running)
        running->collector->close(running->state);
    ARRAY_FREE(&set->running);
}
