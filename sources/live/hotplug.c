#include "sources/live/hotplug.h"

/* From when a suspension takes a CPU offline until programs run again, without the sleep itself. */
#define LONGEST_TRANSITION_NS (30 * NS_PER_S)

static void reattach(struct hotplug *self, unsigned cpu)
{
    if (self->collector->reattach)
        self->collector->reattach(self->collector_state, cpu);
    collector_set_reattach(self->auxiliary, cpu);
    self->had_arrival = true; /* it may have been described just as it was away */
}

/* A CPU whose buffer overflowed is silent too, and attaching afresh would forget what it lost. */
void hotplug_reattach_if_detached(void *state, unsigned cpu)
{
    struct hotplug *self = state;
    if (!self->collector->is_detached || self->collector->is_detached(self->collector_state, cpu))
        reattach(self, cpu);
}

/* An offline CPU has no topology, so describing it again would lose what is known of it. */
static void describe_cpus(struct hotplug *self, bool only_online)
{
    struct bytes facts = {0};
    struct event fact;
    char text[TEXT_LIMIT_BYTES];
    os_describe(self->context->machine, &facts);
    for (struct reader reader = bytes_reader(&facts); fact_next(&reader, &fact, text);) {
        if (only_online && !cpu_time_of(&self->context->after, fact.cpu))
            continue;
        if (fact.kind == FACT_CPU)
            pipeline_declare_cpu(self->pipeline, fact.cpu);
        fact_put(&self->pipeline->facts, &fact, text);
    }
    ARRAY_FREE(&facts);
}

/* They left at some time after their last event. */
static void mark_offline_cpus(struct hotplug *self)
{
    struct chains *chains = &self->pipeline->chains;
    for (unsigned cpu = 0; cpu < chains->cpus.count; cpu++) {
        const struct chain *chain = &chains->cpus.items[cpu];
        if (chain->present && chain->activity != ACTIVITY_OFFLINE &&
            !cpu_time_of(&self->context->after, cpu))
            chain_assert(chains, cpu, ACTIVITY_OFFLINE, chain->newest_ns);
    }
}

void hotplug_start(struct hotplug *self)
{
    describe_cpus(self, false);
    ARRAY_EACH (time, &self->context->after)
        pipeline_declare_cpu(self->pipeline, (unsigned)time->cpu);
    mark_offline_cpus(self);
}

/* A CPU that is back came at some time before this reading. */
void hotplug_follow(struct hotplug *self)
{
    const struct collector_context *context = self->context;
    struct chains *chains = &self->pipeline->chains;
    mark_offline_cpus(self);
    bool arrived = false;
    ARRAY_EACH (time, &context->after) {
        unsigned cpu = (unsigned)time->cpu;
        if (cpu_time_of(&context->before, cpu))
            continue;
        arrived = true;
        reattach(self, cpu);
        pipeline_declare_cpu(self->pipeline, cpu);
        chain_assert(chains, cpu, ACTIVITY_UNKNOWN, context->after.time_ns);
    }
    if (arrived || self->had_arrival) /* a CPU is online a little before it has its topology */
        describe_cpus(self, true);
    self->had_arrival = arrived;
}

/* Such a CPU seems busy ever since, though it idled. */
void hotplug_catch_brief(struct hotplug *self, int64_t watermark_ns)
{
    const struct collector_context *context = self->context;
    struct chains *chains = &self->pipeline->chains;
    ARRAY_EACH (time, &context->after) {
        unsigned cpu = (unsigned)time->cpu;
        const struct cpu_time *then = cpu_time_of(&context->before, cpu);
        const struct chain *chain = chain_of(chains, cpu);
        if (then && time->idle_ns > then->idle_ns && chain->activity == ACTIVITY_BUSY &&
            chain->newest_ns < watermark_ns &&
            self->collector->is_detached(self->collector_state, cpu)) {
            struct event loss = event_make(EVENT_LOSS, cpu, 0);
            chains_add(chains, &loss, 1);
            reattach(self, cpu);
        }
    }
}

/* Those that went offline did so just after their last event. If that is long ago, they were left
 * unwatched, as when waketop itself was stopped. Either way they are back before we attach. */
void hotplug_resume(struct hotplug *self, struct span suspension)
{
    struct chains *chains = &self->pipeline->chains;
    ARRAY_EACH (time, &self->context->after) {
        unsigned cpu = (unsigned)time->cpu;
        if (!self->collector->is_detached(self->collector_state, cpu))
            continue;
        const struct chain *chain = chain_of(chains, cpu);
        struct event loss = event_make(EVENT_LOSS, cpu, 0);
        if (chain->activity != ACTIVITY_UNKNOWN &&
            suspension.from_ns - chain->newest_ns < LONGEST_TRANSITION_NS)
            chain_assert(chains, cpu, ACTIVITY_OFFLINE, chain->newest_ns);
        else
            chains_add(chains, &loss, 1);
        chain_assert(chains, cpu, ACTIVITY_UNKNOWN, suspension.to_ns);
        chain_assert(chains, cpu, ACTIVITY_UNKNOWN, collector_now_ns(self->context));
        reattach(self, cpu);
    }
}
