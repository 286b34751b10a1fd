#include "sources/live/feed.h"

#include <inttypes.h>

/* After a longer stall, as when we were stopped, not every second gets totals of its own. */
enum { CONCLUDED_SECONDS_LIMIT = 3600 };

static void read_counters(struct live_feed *self)
{
    struct collector_context *context = &self->context;
    struct cpu_times spare = context->before;
    context->before = context->after;
    context->after = spare;
    context->after.time_ns = collector_now_ns(context);
    context->refreshed = os_read_cpu_times(context->machine, &context->after);
    if (!context->refreshed) { /* keep the last reading, or every CPU would seem to be offline */
        spare = context->after;
        context->after = context->before;
        context->before = spare;
    }
}

static void take_early(void *pipeline, struct batch *batch)
{
    pipeline_add(pipeline, batch);
}

int64_t feed_receive(struct live_feed *self)
{
    int64_t own_ns =
        self->collector->receive ? self->collector->receive(self->collector_state) : INT64_MAX;
    int64_t auxiliary_ns = collector_set_receive(&self->auxiliary);
    return MIN(own_ns, auxiliary_ns);
}

void feed_poll(struct live_feed *self, int64_t watermark_ns)
{
    struct collector_context *context = &self->context;
    context->released_ns = self->pipeline.chains.merge.released_ns;
    context->watermark_ns = watermark_ns;
    self->collector->poll(self->collector_state, &self->batch);
    collector_set_poll(&self->auxiliary, &self->batch);
    symbols_take(context->symbols, &self->batch.facts);
    if (context->basis != self->pipeline.chains.basis)
        pipeline_set_basis(&self->pipeline, context->basis, self->collector->name);
    pipeline_add(&self->pipeline, &self->batch);
    self->pipeline.counts.lost = context->lost;
    self->pipeline.counts.undecoded = context->undecoded;
}

bool feed_gather(struct live_feed *self, int64_t watermark_ns)
{
    struct collector_context *context = &self->context;
    read_counters(self);
    feed_poll(self, watermark_ns);
    if (!context->refreshed)
        return false;
    context->refreshed = false;
    hotplug_follow(&self->hotplug);
    if (context->basis == BASIS_COUNTERS || context->stopped || context->is_stalled)
        return false;
    cross_check_add_reading(&self->cross_check, &context->after);
    return true;
}

void feed_refresh(struct live_feed *self, int64_t watermark_ns)
{
    if (!feed_gather(self, watermark_ns))
        return;
    if (self->collector->is_detached)
        hotplug_catch_brief(&self->hotplug, watermark_ns);
    cross_check_judge(&self->cross_check, watermark_ns);
}

/* Where the chunk ends that is next to get its totals, unless it is sealed before. */
static int64_t next_conclusion_ns(const struct live_feed *self, int64_t watermark_ns)
{
    int64_t skipped_ns = (watermark_ns - self->concluded_ns) / CONCLUDED_SECONDS_LIMIT;
    return round_down(self->concluded_ns + MAX(skipped_ns, 0), NS_PER_S) + NS_PER_S;
}

static void conclude(struct live_feed *self, int64_t end_ns, int64_t watermark_ns)
{
    self->context.released_ns = self->pipeline.chains.merge.released_ns;
    collector_set_conclude(&self->auxiliary, (struct span){self->concluded_ns, end_ns},
                           watermark_ns, &self->batch);
    pipeline_add(&self->pipeline, &self->batch);
    self->concluded_ns = end_ns;
}

/* Totals would be late once events past their second's end have been released. */
static void conclude_seconds(void *feed, int64_t until_ns, int64_t watermark_ns)
{
    struct live_feed *self = feed;
    for (int64_t end_ns; (end_ns = next_conclusion_ns(self, watermark_ns)) <= until_ns;) {
        pipeline_release(&self->pipeline, end_ns - 1);
        conclude(self, end_ns, watermark_ns);
    }
}

void feed_release(struct live_feed *self, int64_t watermark_ns, bool ends_chunk)
{
    conclude_seconds(self, watermark_ns, watermark_ns);
    if (ends_chunk && self->concluded_ns < watermark_ns) {
        pipeline_release(&self->pipeline, watermark_ns - 1);
        conclude(self, watermark_ns, watermark_ns);
    }
    pipeline_release(&self->pipeline, watermark_ns);
}

int64_t feed_insert_suspension(struct live_feed *self, int64_t length_ns)
{
    struct collector_context *context = &self->context;
    int64_t suspended_ns = context->after.time_ns, resumed_ns = suspended_ns + length_ns;
    while (self->concluded_ns < suspended_ns)
        conclude(self, MIN(next_conclusion_ns(self, suspended_ns), suspended_ns), suspended_ns);
    context->origin_hrtime_ns -= (uint64_t)length_ns;
    self->concluded_ns = context->after.time_ns = resumed_ns;
    event_add(&self->batch.events, EVENT_SUSPEND, CPU_ALL, suspended_ns);
    event_add(&self->batch.events, EVENT_RESUME, CPU_ALL, resumed_ns)->suspension.hardware_ns =
        context->hardware_sleep_ns;
    pipeline_add(&self->pipeline, &self->batch);
    if (self->collector->is_detached)
        hotplug_resume(&self->hotplug, (struct span){suspended_ns, resumed_ns});
    return resumed_ns;
}

void feed_seek_names(struct live_feed *self)
{
    struct pipeline *pipeline = &self->pipeline;
    collector_set_symbolize(&self->auxiliary, &pipeline->attribution.wakers.addresses);
    symbols_seek_methods(self->context.symbols);
    symbols_take(self->context.symbols, &pipeline->facts);
}

void feed_describe_self(struct live_feed *self, uint32_t command_pid)
{
    struct event fact = event_make(FACT_OWN_PROCESS, 0, 0);
    fact.own.pid = (uint32_t)uv_os_getpid();
    fact.own.command_pid = command_pid;
    fact_put(&self->pipeline.facts, &fact, NULL);
}

static bool open_collector(struct live_feed *self, struct fault *fault)
{
    const char *only = self->context.settings->only_collector;
    struct fault refusal = {0};
    for (size_t i = 0; os_idle_collectors[i] && !self->collector_state; i++) {
        self->collector = os_idle_collectors[i];
        if (!only || strcmp(only, self->collector->name) == 0)
            self->collector_state = self->collector->open(&self->context, &refusal);
    }
    if (!self->collector_state)
        return fault_set(fault, "%s", refusal.text);
    if (fault_is_set(&refusal))
        fact_put_note(&self->pipeline.facts, NOTE_FALLBACK,
                      "Shares only: %s That adds each idle period, its length and its cause.",
                      refusal.text);
    if (fault_is_set(&refusal))
        fact_put_note(&self->pipeline.facts, NOTE_NO_WAKERS, "Counters name no causes, and %s",
                      refusal.text);
    return true;
}

static void describe_capture(struct live_feed *self)
{
    struct bytes *facts = &self->pipeline.facts;
    char host[UV_MAXHOSTNAMESIZE] = "";
    uv_timeval64_t now;
    struct event fact = event_make(FACT_CAPTURE, 0, 0);
    os_identify(&fact);
    if (uv_gettimeofday(&now) == 0)
        fact.capture.start_unix_ns = (uint64_t)(now.tv_sec * NS_PER_S + now.tv_usec * NS_PER_US -
                                                collector_now_ns(&self->context));
    uv_os_gethostname(host, &(size_t){sizeof host});
    fact_put(facts, &fact, host);
    feed_describe_self(self, 0);
    self->pipeline.finds_wakers =
        self->context.settings->collect & ~self->context.forgone & COLLECT_WAKERS;
    if (!(self->context.settings->collect & COLLECT_WAKERS))
        fact_put_note(facts, NOTE_NO_WAKERS, "They were not collected; add wakers to --collect.");
    if (!(self->context.settings->collect & COLLECT_HWP))
        fact_put_note(facts, NOTE_NO_HWP, "They were not collected; add perf to --collect.");
    if (!(self->context.settings->collect & COLLECT_RUNNING))
        fact_put_note(facts, NOTE_NO_RUNNING, "It was not collected; add running to --collect.");
    if (!(self->context.settings->collect & COLLECT_POWER))
        fact_put_note(facts, NOTE_NO_POWER, "It was not collected; add power to --collect.");
    pipeline_set_basis(&self->pipeline, self->context.basis, self->collector->name);
    if (self->context.has_all_switches)
        pipeline_follow_switches(&self->pipeline, NULL);
}

bool feed_open(struct live_feed *self, const struct source_host *host,
               const struct live_settings *settings, uv_async_t *doorbell, struct fault *fault)
{
    struct collector_context *context = &self->context;
    pipeline_init(&self->pipeline, host->sink);
    self->pipeline.packer.codec.compressor.is_off = host->keeps_no_chunks;
    *context = (struct collector_context){.loop = host->loop,
                                          .settings = settings,
                                          .sink = host->sink,
                                          .early = {take_early, &self->pipeline},
                                          .symbols = symbols_open(),
                                          .threads = &self->pipeline.attribution.wakers,
                                          .chains = &self->pipeline.chains,
                                          .doorbell = doorbell,
                                          .machine = os_machine_open(settings->root, fault)};
    if (!context->machine)
        return false;
    if (!os_read_cpu_times(context->machine, &context->after))
        return fault_set(fault, "cannot read the processors' times from the system");
    if (!open_collector(self, fault))
        return false;
    os_read_cpu_times(context->machine, &context->after); /* afresh, at time zero */
    self->pipeline.attribution.wakers.namer = context->routine_namer;
    if (context->walks)
        pipeline_join_walks(&self->pipeline, context->walks);
    describe_capture(self);
    self->hotplug = (struct hotplug){context, &self->pipeline, self->collector,
                                     self->collector_state, .auxiliary = &self->auxiliary};
    hotplug_start(&self->hotplug);
    collector_set_open(&self->auxiliary, context, &self->pipeline.facts);
    if (context->placement)
        pipeline_feed_placement(&self->pipeline, context->placement);
    cross_check_init(&self->cross_check, &self->pipeline, &context->after);
    self->cross_check.detached = (struct cpu_sink){hotplug_reattach_if_detached, &self->hotplug};
    self->cross_check.releasing = (struct release_sink){conclude_seconds, self};
    return true;
}

bool feed_explain(const struct live_feed *self, const struct lag *lag, struct bytes *text,
                  bool raw_samples)
{
    const struct collector_context *context = &self->context;
    const struct cross_check *cross_check = &self->cross_check;
    const struct chains *chains = &self->pipeline.chains;
    bytes_printf(text,
                 "%" PRIu64 " records; %" PRIu64 " lost, %" PRIu64 " late, %" PRIu64
                 " unpaired, %" PRIu64 " did not fit\n",
                 context->records, context->lost, chains->late, chains->breaks, context->undecoded);
    if (self->collector->receive)
        lag_explain(lag, text);
    if (cross_check->compared_ns > 0)
        bytes_printf(text, "idle %.1f%% by events, %.1f%% by the system's counters: they %s\n",
                     100 * (double)cross_check->event_idle_ns / (double)cross_check->compared_ns,
                     100 * (double)cross_check->counter_idle_ns / (double)cross_check->compared_ns,
                     cross_check->disagrees ? "DISAGREE" : "agree");
    else if (context->basis != BASIS_COUNTERS)
        bytes_printf(text,
                     "not compared with the system's counters: no CPU had 2 s without a gap\n");
    if (self->collector->explain)
        self->collector->explain(self->collector_state, text, raw_samples);
    collector_set_explain(&self->auxiliary, text, raw_samples);
    return !cross_check->disagrees && !context->stopped && !context->is_stalled &&
           !context->has_failed_check && context->undecoded == 0 &&
           (chains->late == 0 || !self->collector->receive);
}

void feed_close(struct live_feed *self)
{
    collector_set_close(&self->auxiliary);
    if (self->collector_state)
        self->collector->close(self->collector_state);
    symbols_close(self->context.symbols);
    if (self->context.machine)
        os_machine_close(self->context.machine);
    cross_check_free(&self->cross_check);
    pipeline_free(&self->pipeline);
    batch_free(&self->batch);
    ARRAY_FREE(&self->context.before);
    ARRAY_FREE(&self->context.after);
}
