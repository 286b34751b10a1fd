#include "tui/commands/trigger_watcher.h"

#include "decode/batch.h"
#include "decode/support/text.h"
#include "sources/live/live.h"
#include "tui/platform.h"

#include <string.h>

/* An armed ring is overwritten within moments, so this comes before all else. */
static void take_snapshot(struct trigger_watcher *watcher)
{
    const struct tracer_status *tracer = &watcher->model->pt.tracer;
    const struct live_settings *live = &watcher->loop->options->live;
    bool is_wanted = live->collect & COLLECT_PT &&
                     (!tracer->is_known || tracer->step_count > 0 || tracer->has_triggers);
    if (watcher->loop->source->kind != SOURCE_LIVE ||
        !(tracer->activity == TRACER_ARMED || is_wanted))
        return;
    live_send_request(watcher->loop->source, &(struct live_request){.kind = REQUEST_PT_SNAPSHOT});
    watcher->awaited_answers = MAX(watcher->awaited_answers, tracer->answered_requests) + 1;
}

bool trigger_watcher_awaits_snapshot(const struct trigger_watcher *watcher)
{
    return watcher->model->pt.tracer.answered_requests < watcher->awaited_answers;
}

static void fire(struct trigger_watcher *watcher, const struct firing *firing)
{
    const struct source_host *host = &watcher->loop->host;
    struct bytes facts = {0}, encoded = {0};
    struct event mark = event_make(FACT_MARK, 0, 0);
    char description[TEXT_LIMIT_BYTES] = "";
    take_snapshot(watcher);
    text_append(description, sizeof description, "%s%s%s", firing->trigger->text,
                firing->cause[0] ? ": " : "", firing->cause);
    mark.mark.at_ns = firing->time_ns;
    fact_put(&facts, &mark, description);
    host->sink.take(host->sink.context, chunk_encode_facts(&encoded, &facts));
    watcher->fired_count++;
    watcher->settings.on_fire(host->context, firing->time_ns, description);
    ARRAY_FREE(&facts);
    ARRAY_FREE(&encoded);
}

static void on_signal(uv_signal_t *handle, int number)
{
    struct trigger_watcher *watcher = handle->data;
    const struct source *source = watcher->loop->source;
    (void)number;
    if (!source || source->ended)
        return;
    int64_t now_ns = source->kind == SOURCE_LIVE ? live_now_ns(source) : watcher->model->span.to_ns;
    fire(watcher, &(struct firing){now_ns, watcher->by_signal, ""});
}

void trigger_watcher_open(struct trigger_watcher *watcher, struct loop *loop, struct model *model,
                          struct trigger_watcher_settings settings)
{
    const struct options *options = loop->options;
    *watcher = (struct trigger_watcher){
        .loop = loop,
        .model = options->trigger_count > 0 ? model : NULL,
        .settings = settings,
        .watch = {.triggers = options->triggers, .count = options->trigger_count}};
    for (size_t i = 0; i < options->trigger_count; i++)
        if (options->triggers[i].kind == TRIGGER_SIGNAL)
            watcher->by_signal = &options->triggers[i];
    if (!watcher->by_signal)
        return;
    loop_leave_signal(loop, platform_trigger_signal);
    uv_signal_init(&loop->uv, &watcher->signal);
    watcher->signal.data = watcher;
    uv_signal_start(&watcher->signal, on_signal, platform_trigger_signal);
}

static void put_warning(const struct trigger *trigger, bool may_change, const char *reason,
                        char text[TEXT_LIMIT_BYTES])
{
    if (reason)
        text_append(text, TEXT_LIMIT_BYTES, "%s'%s' cannot fire%s. %s", text[0] ? " " : "",
                    trigger->text, may_change ? " yet" : "", reason);
}

static void warn(struct trigger_watcher *watcher, size_t index, bool may_change, const char *reason)
{
    char text[TEXT_LIMIT_BYTES] = "";
    put_warning(&watcher->watch.triggers[index], may_change, reason, text);
    if (text[0])
        watcher->settings.on_warning(watcher->loop->host.context, text);
}

/* By the first events, the source has said what it cannot supply. */
static void warn_of_the_unavailable(struct trigger_watcher *watcher)
{
    for (size_t i = 0; i < watcher->watch.count; i++)
        warn(watcher, i, false, trigger_unavailable(&watcher->watch.triggers[i], watcher->model));
}

void trigger_watcher_warn_of_the_unseen(struct trigger_watcher *watcher)
{
    if (watcher->checked_ns == 0)
        warn_of_the_unavailable(watcher);
    for (size_t i = 0; i < watcher->watch.count; i++)
        warn(watcher, i, false, trigger_unseen(&watcher->watch, i, watcher->model));
}

/* Whoever leaves a machine on mains to catch its battery's drain should not learn that only in the
 * morning. */
static void warn_of_unread_gauges(struct trigger_watcher *watcher)
{
    for (size_t i = 0; i < watcher->watch.count; i++)
        if (watcher->watch.triggers[i].kind == TRIGGER_GAUGE)
            warn(watcher, i, true, trigger_unseen(&watcher->watch, i, watcher->model));
}

/* A screen can take a warning back, so it need not wait for the end. */
static void renew_warning(struct trigger_watcher *watcher)
{
    char text[TEXT_LIMIT_BYTES] = "";
    for (size_t i = 0; i < watcher->watch.count; i++) {
        const struct trigger *trigger = &watcher->watch.triggers[i];
        put_warning(trigger, false, trigger_unavailable(trigger, watcher->model), text);
        if (!trigger_awaits_first_reading(trigger, watcher->model))
            put_warning(trigger, false, trigger_unseen(&watcher->watch, i, watcher->model), text);
    }
    if (strcmp(text, watcher->current_warning) == 0)
        return;
    text_copy(watcher->current_warning, sizeof watcher->current_warning, text);
    watcher->settings.on_warning(watcher->loop->host.context, text);
}

static bool any_awaits_first_reading(const struct trigger_watcher *watcher)
{
    for (size_t i = 0; i < watcher->watch.count; i++)
        if (trigger_awaits_first_reading(&watcher->watch.triggers[i], watcher->model))
            return true;
    return false;
}

void trigger_watcher_check(struct trigger_watcher *watcher)
{
    if (!watcher->model || watcher->model->span.to_ns == watcher->checked_ns)
        return;
    bool is_first = watcher->checked_ns == 0;
    watcher->checked_ns = watcher->model->span.to_ns;
    triggers_check(&watcher->watch, watcher->model);
    bool has_screen = watcher->loop->options->command == COMMAND_MONITOR;
    bool has_waited = is_first || watcher->awaits_first_reading;
    watcher->awaits_first_reading = any_awaits_first_reading(watcher);
    if (has_screen && (has_waited || watcher->current_warning[0]))
        renew_warning(watcher);
    else if (is_first)
        warn_of_the_unavailable(watcher);
    if (!has_screen && has_waited && !watcher->awaits_first_reading &&
        watcher->loop->source->kind == SOURCE_LIVE)
        warn_of_unread_gauges(watcher);
    ARRAY_EACH (firing, &watcher->watch.firings)
        fire(watcher, firing);
}

void trigger_watcher_close(struct trigger_watcher *watcher)
{
    if (watcher->by_signal)
        uv_close((uv_handle_t *)&watcher->signal, NULL);
    triggers_free(&watcher->watch);
    watcher->model = NULL;
}
