#include "tui/commands/trigger_watcher.h"

#include "decode/batch.h"
#include "decode/support/text.h"
#include "tui/platform.h"

#include <string.h>

/* An armed ring is overwritten within moments, so this comes before all else. */
static void take_snapshot(struct sentry *sentry)
{
    const struct tracer_status *tracer = &sentry->model->pt.tracer;
    const struct live_settings *live = &sentry->loop->options->live;
    bool is_wanted = live->collect & COLLECT_PT &&
                     (!tracer->is_known || tracer->step_count > 0 || tracer->has_triggers);
    if (sentry->loop->source->kind != SOURCE_LIVE ||
        !(tracer->activity == TRACER_ARMED || is_wanted))
        return;
    live_send_request(sentry->loop->source, &(struct live_request){.kind = REQUEST_PT_SNAPSHOT});
    sentry->awaited_answers = MAX(sentry->awaited_answers, tracer->answered_requests) + 1;
}

bool sentry_awaits_snapshot(const struct sentry *sentry)
{
    return sentry->model->pt.tracer.answered_requests < sentry->awaited_answers;
}

static void fire(struct sentry *sentry, const struct firing *firing)
{
    const struct source_host *host = &sentry->loop->host;
    struct bytes facts = {0}, encoded = {0};
    struct event mark = event_make(FACT_MARK, 0, 0);
    char description[256] = "";
    take_snapshot(sentry);
    text_append(description, sizeof description, "%s%s%s", firing->trigger->text,
                firing->cause[0] ? ": " : "", firing->cause);
    mark.mark.at_ns = firing->time_ns;
    fact_put(&facts, &mark, description);
    host->sink.take(host->sink.context, facts_chunk_encode(&encoded, &facts));
    sentry->fired_count++;
    sentry->settings.on_fire(host->context, firing->time_ns, description);
    ARRAY_FREE(&facts);
    ARRAY_FREE(&encoded);
}

static void on_signal(uv_signal_t *handle, int number)
{
    struct sentry *sentry = handle->data;
    const struct source *source = sentry->loop->source;
    (void)number;
    if (!source || source->ended)
        return;
    int64_t now_ns = source->kind == SOURCE_LIVE ? live_now_ns(source) : sentry->model->span.to_ns;
    fire(sentry, &(struct firing){now_ns, sentry->by_signal, ""});
}

void sentry_open(struct sentry *sentry, struct loop *loop, struct model *model,
                 struct sentry_settings settings)
{
    const struct options *options = loop->options;
    *sentry =
        (struct sentry){.loop = loop,
                        .model = options->trigger_count > 0 ? model : NULL,
                        .settings = settings,
                        .watch = {.triggers = options->triggers, .count = options->trigger_count}};
    for (size_t i = 0; i < options->trigger_count; i++)
        if (options->triggers[i].kind == TRIGGER_SIGNAL)
            sentry->by_signal = &options->triggers[i];
    if (!sentry->by_signal)
        return;
    loop_leave_signal(loop, platform_trigger_signal);
    uv_signal_init(&loop->uv, &sentry->signal);
    sentry->signal.data = sentry;
    uv_signal_start(&sentry->signal, on_signal, platform_trigger_signal);
}

static void put_warning(const struct sentry *sentry, size_t index, const char *reason,
                        char text[TEXT_LIMIT_BYTES])
{
    if (reason)
        text_append(text, TEXT_LIMIT_BYTES, "%s'%s' cannot fire. %s", text[0] ? " " : "",
                    sentry->watch.triggers[index].text, reason);
}

static void warn(struct sentry *sentry, size_t index, const char *reason)
{
    char text[TEXT_LIMIT_BYTES] = "";
    put_warning(sentry, index, reason, text);
    if (text[0])
        sentry->settings.on_warning(sentry->loop->host.context, text);
}

/* By the first events, the source has said what it cannot supply. */
static void warn_of_the_unavailable(struct sentry *sentry)
{
    for (size_t i = 0; i < sentry->watch.count; i++)
        warn(sentry, i, trigger_unavailable(&sentry->watch.triggers[i], sentry->model));
}

void sentry_warn_of_the_unseen(struct sentry *sentry)
{
    if (sentry->checked_ns == 0)
        warn_of_the_unavailable(sentry);
    for (size_t i = 0; i < sentry->watch.count; i++)
        warn(sentry, i, trigger_unseen(&sentry->watch, i, sentry->model));
}

/* A screen can take a warning back, so it need not wait for the end. */
static void renew_warning(struct sentry *sentry)
{
    char text[TEXT_LIMIT_BYTES] = "";
    for (size_t i = 0; i < sentry->watch.count; i++) {
        put_warning(sentry, i, trigger_unavailable(&sentry->watch.triggers[i], sentry->model),
                    text);
        put_warning(sentry, i, trigger_unseen(&sentry->watch, i, sentry->model), text);
    }
    if (strcmp(text, sentry->current_warning) == 0)
        return;
    text_copy(sentry->current_warning, sizeof sentry->current_warning, text);
    sentry->settings.on_warning(sentry->loop->host.context, text);
}

void sentry_check(struct sentry *sentry)
{
    if (!sentry->model || sentry->model->span.to_ns == sentry->checked_ns)
        return;
    bool is_first = sentry->checked_ns == 0;
    sentry->checked_ns = sentry->model->span.to_ns;
    triggers_check(&sentry->watch, sentry->model);
    bool has_screen = sentry->loop->options->command == COMMAND_MONITOR;
    if (has_screen && (is_first || sentry->current_warning[0]))
        renew_warning(sentry);
    else if (is_first)
        warn_of_the_unavailable(sentry);
    ARRAY_EACH (firing, &sentry->watch.firings)
        fire(sentry, firing);
}

void sentry_close(struct sentry *sentry)
{
    if (sentry->by_signal)
        uv_close((uv_handle_t *)&sentry->signal, NULL);
    triggers_free(&sentry->watch);
    sentry->model = NULL;
}
