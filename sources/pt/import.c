#include "sources/pt/import.h"

#include "decode/batch.h"
#include "decode/recording/segment.h"
#include "decode/support/text.h"
#include "sources/files/reading.h"

#include <inttypes.h>

/* A trigger such as a context switch makes thousands, and each has to be decoded for its code. */
enum { WAITING_LIMIT = 1000, MARK_LIMIT = 26 };

bool pt_import_open(struct pt_import *import, const struct pt_settings *settings,
                    struct fault *fault)
{
    *import = (struct pt_import){.settings = *settings};
    return code_loader_open(&import->loader, settings, fault);
}

static bool is_wanted(const struct pt_import *import, const struct pt_snapshot_header *header)
{
    const struct pt_settings *settings = &import->settings;
    int64_t time_ns = MAX(header->time_ns - import->origin_ns, 0);
    return (!settings->pid || settings->pid == header->pid) &&
           (!settings->tid || settings->tid == header->tid) && time_ns >= settings->from_ns &&
           (!settings->to_ns || time_ns < settings->to_ns);
}

static void send_loaded(void *context, struct pt_snapshot *snapshot)
{
    blob_send(snapshot, snapshot->serial, ((struct pt_import *)context)->out);
}

/* A recorded revision follows its original, unless the recording began between the two. */
static bool renumber(struct pt_import *import, struct pt_snapshot *snapshot)
{
    if (!snapshot->is_revision)
        id_map_put(&import->serials, snapshot->serial, (uint32_t)++import->sent);
    snapshot->serial = id_map_get(&import->serials, snapshot->serial);
    return snapshot->serial != 0;
}

static void send_on(void *context, struct pt_snapshot *snapshot)
{
    struct pt_import *import = context;
    if (import->reading->cancelled || !is_wanted(import, &snapshot->header) ||
        !renumber(import, snapshot)) {
        pt_snapshot_release(snapshot);
        return;
    }
    bool awaits_downloads = code_loader_load(&import->loader, snapshot, NULL);
    if (awaits_downloads && import->reading->takes_names_late)
        revisions_keep(&import->revisions, snapshot);
    else if (awaits_downloads)
        code_loader_complete(&import->loader, snapshot);
    send_loaded(import, snapshot);
}

void pt_import_snapshot(struct reading *reading, struct pt_snapshot *snapshot)
{
    if (reading->import)
        send_on(reading->import, snapshot);
    else
        pt_snapshot_release(snapshot);
}

static void hold(void *context, struct pt_snapshot *snapshot)
{
    struct pt_import *import = context;
    bool wanted = is_wanted(import, &snapshot->header);
    if (wanted && import->waiting.count < WAITING_LIMIT) {
        *ARRAY_PUSH(&import->waiting) = snapshot;
        return;
    }
    import->left_out += wanted;
    pt_snapshot_release(snapshot);
}

struct pt_snapshot_sink pt_import_when_named(struct reading *reading)
{
    if (!reading->import)
        return (struct pt_snapshot_sink){0};
    ARRAY_RESERVE(&reading->import->names, 1);
    return (struct pt_snapshot_sink){hold, reading->import};
}

static void keep_names(struct pt_import *import, struct chunk chunk)
{
    enum { NAMES_LIMIT_BYTES = 8 * 1024 * 1024 };
    struct event fact;
    char text[TEXT_LIMIT_BYTES];
    if (import->names.count > NAMES_LIMIT_BYTES || !chunk_decode_facts(chunk, &import->scratch))
        return;
    for (struct reader facts = bytes_reader(&import->scratch); fact_next(&facts, &fact, text);)
        if (fact.kind == FACT_PROCESS || fact.kind == FACT_THREAD)
            fact_put(&import->names, &fact, text);
}

static void take_chunk(void *context, struct chunk chunk)
{
    struct pt_import *import = context;
    struct reader payload = chunk_payload(chunk);
    struct span span;
    if (chunk_type(chunk) == CHUNK_BLOB) {
        blob_read(&import->blobs, chunk);
        return;
    }
    if (chunk_type(chunk) == CHUNK_FACTS && import->names.items)
        keep_names(import, chunk);
    if (chunk_type(chunk) == CHUNK_EVENTS && !import->has_origin &&
        segment_read_span(&payload, &span)) {
        import->origin_ns = span.from_ns;
        import->has_origin = true;
    }
    import->out.take(import->out.context, chunk);
}

static bool show_progress(void *context, uint64_t done, uint64_t total)
{
    struct pt_import *import = context;
    if (import->waiting.count == 0 && total > 0)
        reading_progress(import->reading, done, total);
    return !import->reading->cancelled;
}

void pt_import_begin(struct pt_import *import, struct reading *reading)
{
    import->reading = reading;
    import->out = reading->sink;
    import->blobs.sink = (struct pt_snapshot_sink){send_on, import};
    import->loader.symbols = reading->symbols;
    import->loader.on_progress = show_progress;
    import->loader.context = import;
    reading->sink = (struct chunk_sink){take_chunk, import};
    reading->import = import;
}

/* The name at the snapshot's time wins over a later one, as from the rundown at a trace's end. */
static void apply_name(struct pt_snapshot *snapshot, const struct event *fact, const char *text,
                       bool is_later)
{
    struct pt_snapshot_header *header = &snapshot->header;
    char *name = NULL;
    if (fact->kind == FACT_PROCESS && fact->process.pid == header->pid)
        name = header->process;
    else if (fact->kind == FACT_THREAD && fact->thread.tid == header->tid)
        name = header->thread;
    if (name && text[0] && !(is_later && name[0]))
        text_copy(name, SNAPSHOT_NAME_BYTES, text);
}

static void apply_names(struct pt_import *import)
{
    struct event fact;
    char text[TEXT_LIMIT_BYTES];
    for (int is_later = 0; is_later < 2 && import->waiting.count > 0; is_later++)
        for (struct reader facts = bytes_reader(&import->names); fact_next(&facts, &fact, text);)
            ARRAY_EACH (snapshot, &import->waiting)
                if ((fact.time_ns > (*snapshot)->header.time_ns) == is_later)
                    apply_name(*snapshot, &fact, text, is_later);
}

void pt_put_snapshot_mark(struct bytes *facts, const struct pt_snapshot *snapshot)
{
    struct event mark = event_make(FACT_MARK, 0, 0);
    mark.mark.at_ns = snapshot->header.time_ns;
    fact_put(facts, &mark, NULL);
}

static int by_time(const void *a, const void *b)
{
    const struct pt_snapshot_header *one = &(*(struct pt_snapshot *const *)a)->header;
    const struct pt_snapshot_header *other = &(*(struct pt_snapshot *const *)b)->header;
    return one->time_ns != other->time_ns ? ORDER(one->time_ns, other->time_ns)
                                          : ORDER(one->tid, other->tid);
}

void pt_import_finish(struct pt_import *import)
{
    struct bytes facts = {0}, text = {0};
    blob_reader_finish(&import->blobs);
    apply_names(import);
    ARRAY_SORT(&import->waiting, by_time);
    for (size_t i = 0; i < import->waiting.count; i++) {
        if (import->waiting.count <= MARK_LIMIT)
            pt_put_snapshot_mark(&facts, import->waiting.items[i]);
        send_on(import, import->waiting.items[i]);
        reading_progress(import->reading, i, import->waiting.count);
    }
    if (import->left_out > 0)
        bytes_printf(&text,
                     " %" PRIu64 " PT snapshot%s past the first %d went unread; choose others with "
                     "--pid, --tid, or --from and --to.",
                     import->left_out, plural(import->left_out), WAITING_LIMIT);
    if (import->sent == 0 && (import->settings.pid || import->settings.tid))
        bytes_printf(&text, " In a file, --pid and --tid only choose among PT snapshots, and none "
                            "matches. The figures are of the whole machine.");
    else if (import->sent == 0 && import->settings.model.family)
        bytes_printf(&text, " --cpu-model was not used: there is no PT snapshot to decode.");
    code_loader_explain_unused(&import->loader, &text);
    if (text.count > 0)
        fact_put_note(&facts, NOTE_PT_IMPORT, "%s", (const char *)text.items + 1);
    if (facts.count > 0 && !import->reading->cancelled)
        import->out.take(import->out.context, chunk_encode_facts(&import->scratch, &facts));
    import->reading->sink = import->out;
    import->reading->import = NULL;
    ARRAY_FREE(&facts);
    ARRAY_FREE(&text);
}

bool pt_import_revise(struct pt_import *import)
{
    revisions_send(&import->revisions, &import->loader, CANCEL_CHECK_NS,
                   (struct pt_snapshot_sink){send_loaded, import});
    return import->revisions.waiting.count > 0 && !import->reading->cancelled;
}

void pt_import_close(struct pt_import *import)
{
    revisions_free(&import->revisions);
    code_loader_close(&import->loader);
    id_map_free(&import->serials);
    ARRAY_FREE(&import->waiting);
    ARRAY_FREE(&import->names);
    ARRAY_FREE(&import->scratch);
}
