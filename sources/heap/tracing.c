#include "sources/heap/tracing.h"

#include <inttypes.h>

#define DEFAULT_HISTORY_BYTES (64 * MIB)

void tracing_init(struct tracing *tracing, struct collector_context *context,
                  struct symbols *symbols)
{
    size_t history_bytes = context ? context->settings->history_bytes : 0;
    *tracing = (struct tracing){
        .context = context,
        .profiles = {.room_bytes = (history_bytes ? history_bytes : DEFAULT_HISTORY_BYTES) / 4,
                     .open_times = {0, TIME_LIMIT_NS}},
        .symbols = symbols,
    };
}

void tracing_request_names(struct tracing *tracing)
{
    size_t more_bytes = symbols_inlined_bytes(tracing->symbols) - tracing->inlined_bytes;
    tracing->inlined_bytes += more_bytes;
    tracing->profiles.room_bytes -= MIN(tracing->profiles.room_bytes, more_bytes);
    symbols_request_all(tracing->symbols, &tracing->profiles.unnamed);
}

void tracing_free(struct tracing *tracing)
{
    heap_profiles_free(&tracing->profiles);
    ARRAY_FREE(&tracing->notes);
}

void tracing_begin_poll(struct tracing *tracing, struct batch *out)
{
    tracing->profiles.open_times = collector_open_times(tracing->context, tracing->is_ending);
    tracing->context->has_news |= tracing->notes.count > 0;
    bytes_put(&out->facts, tracing->notes.items, tracing->notes.count);
    tracing->notes.count = 0;
}

void tracing_end_poll(struct tracing *tracing, struct batch *out)
{
    tracing_begin_poll(tracing, out); /* for the notes that came since */
    heap_profiles_carry(&tracing->profiles, tracing->context->watermark_ns, &out->events);
    tracing_request_names(tracing);
}

void tracing_serve(struct tracing *tracing, const struct live_request *request)
{
    if (request->kind == REQUEST_TRACE_HEAP || request->kind == REQUEST_SNAPSHOT_HEAP)
        fact_put_note(&tracing->notes, NOTE_HEAP, "%s", ""); /* it was about an earlier attempt */
    ARRAY_EACH (profile, &tracing->profiles.items)
        (*profile)->encoder.owes_complete |= request->kind == REQUEST_START_AFRESH;
}

void tracing_refuse(struct tracing *tracing, uint32_t pid, const char *cause)
{
    fact_put_note(&tracing->notes, NOTE_HEAP, "Cannot trace the heap of process %" PRIu32 ": %s",
                  pid, cause);
}

uint32_t tracing_first_pid(const struct tracing *tracing)
{
    const struct live_settings *settings = tracing->context->settings;
    return settings->collect & COLLECT_HEAP ? settings->target_pid : 0;
}
