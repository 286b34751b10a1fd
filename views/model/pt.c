#include "views/model/pt.h"

#include "decode/support/text.h"

#include <inttypes.h>

static void keep(void *context, struct snapshot *snapshot)
{
    struct traces *traces = context;
    size_t size = snapshot_used_bytes(snapshot);
    traces->version++;
    if (traces->used_bytes + size > SNAPSHOTS_LIMIT_BYTES) {
        traces->refused++;
        snapshot_release(snapshot);
        return;
    }
    *ARRAY_PUSH(&traces->snapshots) = snapshot;
    traces->used_bytes += size;
    traces->arrivals++;
}

bool traces_take(struct traces *traces, struct chunk chunk)
{
    traces->reader.sink = (struct snapshot_sink){keep, traces};
    if (chunk_type(chunk) == CHUNK_BLOB)
        return blob_read(&traces->reader, chunk);
    tracer_chunk_decode(chunk, &traces->tracer, &traces->threads);
    traces->version++;
    return true;
}

void traces_remove(struct traces *traces, size_t index)
{
    traces->used_bytes -= snapshot_used_bytes(traces->snapshots.items[index]);
    snapshot_release(traces->snapshots.items[index]);
    ARRAY_REMOVE(&traces->snapshots, index, 1);
    traces->version++;
}

void traces_free(struct traces *traces)
{
    blob_reader_finish(&traces->reader);
    ARRAY_EACH (snapshot, &traces->snapshots)
        snapshot_release(*snapshot);
    ARRAY_FREE(&traces->snapshots);
    ARRAY_FREE(&traces->threads);
}

struct place_name subject_name(const char *process, const char *thread, uint32_t tid)
{
    struct place_name name = {""};
    text_copy(name.text, sizeof name.text, process);
    if (thread[0] && strcmp(thread, process) != 0)
        text_append(name.text, sizeof name.text, "%s%s", name.text[0] ? "/" : "", thread);
    if (tid)
        text_append(name.text, sizeof name.text,
                    name.text[0] ? " (%" PRIu32 ")" : "thread %" PRIu32, tid);
    return name;
}

struct place_name snapshot_subject(const struct snapshot *snapshot)
{
    const struct snapshot_header *header = &snapshot->header;
    struct place_name name = subject_name(header->process, header->thread, header->tid);
    if (header->cpu)
        text_append(name.text, sizeof name.text, "%sCPU %" PRIu32,
                    name.text[0] ? " and any others on " : "", header->cpu - 1);
    return name.text[0] ? name : (struct place_name){"an unnamed thread"};
}

const char *snapshot_origin_name(const struct snapshot *snapshot)
{
    return snapshot->header.origin == ORIGIN_STEPPED ? "stepped" : "hardware";
}
