#include "sources/live/live.h"

#include "sources/live/feed.h"

#define FIRST_REFRESH_NS (250 * NS_PER_MS)
/* At the end, names from local files hold the loop up to this long. It then looks for the rest at
 * this pace. */
#define LAST_NAMES_WAIT_NS NS_PER_S
#define LAST_NAMES_PACE_MS 100

struct live {
    struct source source;
    struct source_host host;
    struct live_settings settings;
    struct live_feed feed;
    struct lag lag;
    uv_timer_t timer;
    uv_async_t doorbell;
    int open_handles;
    int64_t sealed_ns, refreshed_ns; /* the first is a boundary, and the second by the clock */
    int64_t resumed_ns;              /* from the last suspension that the clock missed */
    bool recording, is_over;         /* the capture is, though names may still come */
};

int64_t live_now_ns(const struct source *source)
{
    return collector_now_ns(&((const struct live *)source)->feed.context);
}

/* The first moment after the last chunk at which one is due. None is due within a suspension,
 * which is told only at its end. */
static int64_t next_boundary_ns(const struct live *live, int64_t after_ns)
{
    after_ns = MAX(after_ns, live->resumed_ns);
    int64_t next_ns = round_down(after_ns, live->settings.interval_ns) + live->settings.interval_ns;
    if (live->recording)
        next_ns = MIN(next_ns, round_down(after_ns, NS_PER_S) + NS_PER_S);
    if (after_ns < FIRST_REFRESH_NS)
        next_ns = MIN(next_ns, FIRST_REFRESH_NS);
    return live->settings.duration_ns ? MIN(next_ns, live->settings.duration_ns) : next_ns;
}

/* How far a poll between two refreshes can go. */
static int64_t interim_watermark_ns(struct live *live)
{
    int64_t due_by_clock_ns = live_now_ns(&live->source) - live->feed.collector->delay_ns;
    int64_t delivered_ns = feed_receive(&live->feed);
    return MIN(MIN(due_by_clock_ns, delivered_ns), next_boundary_ns(live, live->sealed_ns) - 1);
}

static void tell_host(struct live *live)
{
    live->source.records = live->feed.context.records;
    live->host.on_update(live->host.context);
}

static void schedule(struct live *live);

/* Puts a sleep that the clock has missed back into the capture's time. It goes at this moment,
 * when programs run again: all that is stamped by then lies before it, so time stays in order. */
static void follow_suspension(struct live *live)
{
    int64_t length_ns = collector_set_take_missed_ns(&live->feed.auxiliary);
    if (length_ns == 0)
        return;
    feed_gather(&live->feed, interim_watermark_ns(live));
    live->resumed_ns = feed_insert_suspension(&live->feed, length_ns);
    feed_gather(&live->feed,
                interim_watermark_ns(live)); /* from which a silent CPU can be judged */
    schedule(live);
}

/* After the capture's end. */
static void deliver_names(struct live *live, bool are_last)
{
    if (are_last)
        collector_set_deliver_last(&live->feed.auxiliary, &live->feed.pipeline.facts);
    symbols_take(live->feed.context.symbols, &live->feed.pipeline.facts);
    pipeline_write_facts(&live->feed.pipeline);
    if (are_last)
        uv_timer_stop(&live->timer);
    live->source.ended = are_last || live->host.takes_names_late;
    live->source.awaits_names = !are_last;
    tell_host(live);
}

static void on_names_timer(uv_timer_t *timer)
{
    struct live *live = timer->data;
    deliver_names(live, symbols_await(live->feed.context.symbols, true, 0));
}

static void finish(struct live *live)
{
    follow_suspension(live);
    int64_t end_ns = live_now_ns(&live->source);
    if (live->settings.duration_ns)
        end_ns = MIN(end_ns, live->settings.duration_ns);
    uv_timer_stop(&live->timer);
    collector_set_mark_end(&live->feed.auxiliary);
    if (live->feed.collector->stop) {
        live->feed.collector->stop(live->feed.collector_state);
    } else { /* it logs on, and stepping the last snapshot may flood it */
        feed_poll(&live->feed, interim_watermark_ns(live));
        live->feed.context.is_past_end = true;
    }
    collector_set_stop(&live->feed.auxiliary);
    feed_receive(&live->feed);
    feed_refresh(&live->feed, end_ns);
    feed_release(&live->feed, end_ns, true);
    pipeline_release(&live->feed.pipeline, end_ns + 1);
    feed_seek_names(&live->feed);
    symbols_await(live->feed.context.symbols, false, LAST_NAMES_WAIT_NS);
    symbols_take(live->feed.context.symbols, &live->feed.pipeline.facts);
    pipeline_finish(&live->feed.pipeline, end_ns);
    live->is_over = true;
    uv_timer_start(&live->timer, on_names_timer, LAST_NAMES_PACE_MS, LAST_NAMES_PACE_MS);
    on_names_timer(&live->timer);
}

static void on_timer(uv_timer_t *timer);

/* When the boundary's events will all have arrived. A collector that can stop needs no wait. */
static int64_t due_ns(const struct live *live, int64_t boundary_ns)
{
    int64_t due = boundary_ns + live->feed.collector->delay_ns;
    bool ends_early = live->feed.collector->stop && live->settings.duration_ns;
    return ends_early ? MIN(due, live->settings.duration_ns) : due;
}

/* A boundary that is overdue waits for its events. It is tried again at the pace of the refresh,
 * but at least once a second. */
static void schedule(struct live *live)
{
    int64_t now_ns = live_now_ns(&live->source);
    int64_t wake_ns = due_ns(live, next_boundary_ns(live, live->sealed_ns));
    if (wake_ns <= live->refreshed_ns)
        wake_ns = due_ns(live, MIN(next_boundary_ns(live, live->refreshed_ns),
                                   round_down(live->refreshed_ns, NS_PER_S) + NS_PER_S));
    uv_update_time(live->host.loop);
    /* libuv counts whole milliseconds, and may start one short. */
    uv_timer_start(&live->timer, on_timer, (uint64_t)(MAX(wake_ns - now_ns, 0) / NS_PER_MS + 2), 0);
}

/* How far the capture can go on at this refresh. A recording takes all that there is. */
static int64_t advance_watermark(struct live *live, int64_t now_ns)
{
    int64_t delivered_ns = feed_receive(&live->feed);
    int64_t watermark_ns = MIN(now_ns - live->feed.collector->delay_ns, delivered_ns);
    if (delivered_ns == INT64_MAX) {
        live->source.lag_ns = 0;
        return watermark_ns;
    }
    int64_t steady_ns = lag_follow(&live->lag, now_ns, watermark_ns);
    watermark_ns = live->recording ? watermark_ns : steady_ns;
    live->source.lag_ns = now_ns - MAX(watermark_ns, live->sealed_ns);
    return watermark_ns;
}

static void on_timer(uv_timer_t *timer)
{
    struct live *live = timer->data;
    follow_suspension(live);
    int64_t now_ns = live_now_ns(&live->source), duration_ns = live->settings.duration_ns;
    if (duration_ns && now_ns >= due_ns(live, duration_ns)) {
        finish(live);
        return;
    }
    if (now_ns < due_ns(live, next_boundary_ns(live, live->sealed_ns))) {
        schedule(live);
        return;
    }
    int64_t watermark_ns = advance_watermark(live, now_ns), boundary_ns = live->sealed_ns;
    while (next_boundary_ns(live, boundary_ns) <= watermark_ns)
        boundary_ns = next_boundary_ns(live, boundary_ns);
    live->refreshed_ns = now_ns;
    feed_refresh(&live->feed, boundary_ns);
    if (live->feed.context.stopped) {
        finish(live);
        return;
    }
    if (boundary_ns > live->sealed_ns) {
        feed_release(&live->feed, boundary_ns, true);
        feed_seek_names(&live->feed);
        pipeline_seal(&live->feed.pipeline, boundary_ns);
        live->sealed_ns = boundary_ns;
    } else {
        pipeline_write_facts(&live->feed.pipeline);
    }
    tell_host(live);
    if (!live->is_over)
        schedule(live);
}

static void on_doorbell(uv_async_t *doorbell)
{
    struct live *live = doorbell->data;
    if (live->is_over)
        return;
    follow_suspension(live);
    int64_t watermark_ns = interim_watermark_ns(live);
    feed_poll(&live->feed, watermark_ns);
    if (live->feed.context.stopped) {
        finish(live);
    } else if (live->sealed_ns > 0) {
        /* Or a storm would pile up unpacked. The first refresh has yet to settle silent CPUs. */
        cross_check_judge(&live->feed.cross_check, watermark_ns);
        feed_release(&live->feed, watermark_ns, false);
    }
    if (live->feed.context.has_news && !live->is_over) {
        live->feed.context.has_news = false;
        pipeline_write_facts(&live->feed.pipeline);
        tell_host(live);
    }
}

void live_send_request(struct source *source, const struct live_request *request)
{
    struct live *live = (struct live *)source;
    if (live->is_over)
        return;
    if (request->kind == REQUEST_FOLLOW_COMMAND)
        feed_describe_self(&live->feed, request->pid);
    collector_set_serve(&live->feed.auxiliary, request);
    uv_async_send(&live->doorbell);
}

static void live_start(struct source *source)
{
    schedule((struct live *)source);
}

static void live_stop(struct source *source)
{
    struct live *live = (struct live *)source;
    if (!live->is_over)
        finish(live);
    else if (source->awaits_names)
        deliver_names(live, true);
}

void live_set_recording(struct source *source, bool recording)
{
    struct live *live = (struct live *)source;
    live->recording = recording;
    if (recording)
        collector_set_serve(&live->feed.auxiliary,
                            &(struct live_request){.kind = REQUEST_START_AFRESH});
    if (!live->is_over && uv_is_active((uv_handle_t *)&live->timer))
        schedule(live);
}

static void on_handle_closed(uv_handle_t *handle)
{
    struct live *live = handle->data;
    if (--live->open_handles == 0)
        free(live);
}

static void live_close(struct source *source)
{
    struct live *live = (struct live *)source;
    feed_close(&live->feed);
    uv_close((uv_handle_t *)&live->timer, on_handle_closed);
    uv_close((uv_handle_t *)&live->doorbell, on_handle_closed);
}

struct source *live_open(const struct source_host *host, const struct live_settings *settings,
                         struct fault *fault)
{
    static const struct source_operations operations = {live_start, live_stop, live_close};
    struct live *live = array_allocate(1, sizeof *live);
    live->source = (struct source){.operations = &operations, .kind = SOURCE_LIVE, .endless = true};
    live->host = *host;
    live->settings = *settings;
    uv_timer_init(host->loop, &live->timer);
    uv_async_init(host->loop, &live->doorbell, on_doorbell);
    live->timer.data = live->doorbell.data = live;
    live->open_handles = 2;
    if (feed_open(&live->feed, host, &live->settings, &live->doorbell, fault))
        return &live->source;
    live_close(&live->source);
    return NULL;
}

bool live_explain(const struct source *source, struct bytes *text, bool raw_samples)
{
    const struct live *live = (const struct live *)source;
    return feed_explain(&live->feed, &live->lag, text, raw_samples);
}
