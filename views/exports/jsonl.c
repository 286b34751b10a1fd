#include "views/exports/jsonl.h"

#include "decode/dump/items.h"
#include "decode/gauge.h"
#include "views/exports/dump_items.h"
#include "views/exports/members.h"
#include "views/model/power/power.h"
#include "views/reports/writer.h"

#include <inttypes.h>

#define TOLD_LIMIT_BYTES (16 * MIB)

struct cursor {
    const struct event *next, *end;
};

struct lines {
    struct fact_table told; /* a recording repeats its facts */
    ARRAY(struct cursor) heap;
    bool has_begun;
    int64_t told_until_ns;
    uint32_t target;         /* of the last sample, to which the values belong */
    struct last_values runs; /* each CPU's, as last told */
};

static void put_head(struct exporter *exporter, const struct event *event, bool has_time,
                     bool has_cpu)
{
    struct bytes *out = &exporter->out;
    bool is_only_watched = event->kind == EVENT_USAGE && event->usage.thread == 0;
    const char *kind = is_only_watched ? "watched" : schema_of(event->kind)->name;
    PUT_LITERAL(out, "{\"time_ns\":");
    if (has_time)
        members_put_decimal(out, (uint64_t)MAX(event->time_ns, 0));
    else
        PUT_LITERAL(out, "null");
    PUT_LITERAL(out, ",\"cpu\":");
    if (has_cpu && event->cpu < CPU_LIMIT)
        members_put_decimal(out, event->cpu);
    else
        PUT_LITERAL(out, "null");
    PUT_LITERAL(out, ",\"kind\":\"");
    put_run(out, kind, strlen(kind));
    PUT_LITERAL(out, "\"");
    if (event->cpu == CPU_PLATFORM)
        PUT_LITERAL(out, ",\"lane\":\"platform\"");
}

static void put_value(struct exporter *exporter, const struct event *event, uint32_t target)
{
    bytes_printf(&exporter->out, ",\"target\":%" PRIu32, target);
    if (target != TARGET_PRIVATE_MEMORY) {
        members_put(exporter, event);
        return;
    }
    bytes_printf(&exporter->out, ",\"pid\":%" PRIu32 ",\"%s_bytes\":%" PRIu64,
                 event->memory_value.id & ~VALUE_SHARED_BIT,
                 event->memory_value.id & VALUE_SHARED_BIT ? "shared" : "private",
                 event->memory_value.bytes);
    if (event->memory_value.data_bytes > 0)
        bytes_printf(&exporter->out, ",\"data_bytes\":%" PRIu64, event->memory_value.data_bytes);
}

static void put_gauge(struct exporter *exporter, const struct event *event)
{
    struct gauge_place place = gauge_place_of_event(event);
    const struct gauge_row *row = gauge_row_at(place);
    struct bytes *out = &exporter->out;
    if (!row) { /* a later version's */
        members_put(exporter, event);
        return;
    }
    bytes_printf(out, ",\"gauge\":\"%s\"", row->key);
    if (row->scope == SCOPE_CORE || row->scope == SCOPE_PACKAGE || row->scope == SCOPE_ZONE)
        bytes_printf(out, ",\"%s\":%u", gauge_scope_key(row->scope), gauge_id_at(place));
    if (row->scope == SCOPE_ZONE)
        members_put_name(out, "name",
                         power_zone_of(&exporter->model->facts, gauge_id_at(place)).name);
    if (!gauge_is_known(event->gauge.steps))
        PUT_LITERAL(out, ",\"value\":null");
    else
        bytes_printf(out, ",\"value\":%.15g", gauge_in_unit(row, event->gauge.steps));
    if (row->unit != UNIT_PLAIN)
        bytes_printf(out, ",\"unit\":\"%s\"", unit_table[row->unit].key);
    if (event->kind == EVENT_GAUGE_MEAN)
        bytes_printf(out, ",\"span_ns\":%" PRId64 ",\"weight_ns\":%" PRId64, event->gauge.span_ns,
                     event->gauge.weight_ns);
}

static void put_event(struct exporter *exporter, const struct event *event)
{
    struct lines *lines = exporter->state;
    if (event->kind == EVENT_MEMORY_SAMPLE)
        lines->target = event->memory_sample.target;
    put_head(exporter, event, true, true);
    if (event->kind == EVENT_MEMORY_VALUE)
        put_value(exporter, event, lines->target);
    else if (event->kind == EVENT_GAUGE || event->kind == EVENT_GAUGE_MEAN)
        put_gauge(exporter, event);
    else
        members_put(exporter, event);
    PUT_LITERAL(&exporter->out, "}\n");
    exporter_flush_if_full(exporter);
}

static bool is_of_one_cpu(const struct event *fact)
{
    return fact->cpu != 0 || kind_is(fact->kind, KIND_OF_ONE_CPU) ||
           (fact->kind == FACT_DUMP && dump_items_is_of_one_cpu(fact->dump.item));
}

static void take_fact(struct exporter *exporter, const struct event *fact, const char *text)
{
    struct lines *lines = exporter->state;
    const struct fact *known = fact_find(&lines->told, fact);
    if (known && known->event.ended == fact->ended && strcmp(known->text, text) == 0 &&
        memcmp(known->event.words, fact->words, sizeof fact->words) == 0)
        return;
    lines->told.names_limit_bytes = TOLD_LIMIT_BYTES;
    fact_table_put(&lines->told, fact, text);
    put_head(exporter, fact, schema_of(fact->kind)->has_lifetime, is_of_one_cpu(fact));
    bytes_printf(&exporter->out, ",\"fact\":true%s", fact->ended ? ",\"ended\":true" : "");
    members_put(exporter, fact);
    if (fact->kind == FACT_DUMP)
        dump_items_put_names(&exporter->out, exporter->model, fact, text);
    if (text[0]) {
        PUT_LITERAL(&exporter->out, ",\"text\":");
        writer_put_json_string(&exporter->out, text);
    }
    PUT_LITERAL(&exporter->out, "}\n");
}

static bool comes_first(struct cursor a, struct cursor b)
{
    return a.next->time_ns != b.next->time_ns ? a.next->time_ns < b.next->time_ns
                                              : a.next->cpu < b.next->cpu;
}

static void sift_down(struct cursor *heap, size_t count, size_t at)
{
    struct cursor moving = heap[at];
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && comes_first(heap[child + 1], heap[child]);
        if (!comes_first(heap[child], moving))
            break;
        heap[at] = heap[child];
    }
    heap[at] = moving;
}

/* At the start and after a gap, nothing else says what each processor is doing. */
static void put_openings(struct exporter *exporter, const struct segment *segment)
{
    ARRAY_EACH (lane, &segment->lanes) {
        struct event state =
            event_make(EVENT_CPU_STATE, (unsigned)lane->cpu, segment->span.from_ns);
        state.cpu_state.activity = lane->opening.activity;
        if (lane->cpu < CPU_LIMIT)
            put_event(exporter, &state);
    }
}

/* A chunk opens with a copy of the run in force, which is no wake-up, and is news only at the start
 * and after a gap. */
static void drop_copied_run(struct lines *lines, struct segment_lane *lane)
{
    struct event *first = NULL, *last = NULL;
    ARRAY_EACH (event, &lane->events) {
        last = event->kind == EVENT_RUN ? event : last;
        first = first ? first : last;
    }
    if (!first)
        return;
    const struct event *told = last_values_find(&lines->runs, first);
    bool is_copy = told && told->run.thread == first->run.thread &&
                   told->run.is_unknown == first->run.is_unknown;
    first->run.woke = false;
    last_values_put(&lines->runs, last);
    if (is_copy)
        ARRAY_REMOVE(&lane->events, (size_t)(first - lane->events.items), 1);
}

static void take_segment(struct exporter *exporter, struct segment *segment)
{
    struct lines *lines = exporter->state;
    int64_t gap_ns = segment->span.from_ns - lines->told_until_ns;
    if (lines->has_begun && gap_ns > 0)
        bytes_printf(&exporter->out,
                     "{\"time_ns\":%" PRId64 ",\"cpu\":null,\"kind\":\"gap\",\"length_ns\":%" PRId64
                     "}\n",
                     lines->told_until_ns, gap_ns);
    if (!lines->has_begun || gap_ns > 0) {
        put_openings(exporter, segment);
        last_values_free(&lines->runs);
    }
    lines->has_begun = true;
    lines->told_until_ns = segment->span.to_ns;

    ARRAY_EACH (lane, &segment->lanes) {
        drop_copied_run(lines, lane);
        if (lane->events.count > 0)
            *ARRAY_PUSH(&lines->heap) =
                (struct cursor){lane->events.items, lane->events.items + lane->events.count};
    }
    struct cursor *heap = lines->heap.items;
    for (size_t i = lines->heap.count / 2; i-- > 0;)
        sift_down(heap, lines->heap.count, i);
    while (lines->heap.count > 0) {
        put_event(exporter, heap->next++);
        if (heap->next == heap->end)
            *heap = heap[--lines->heap.count];
        sift_down(heap, lines->heap.count, 0);
    }
}

/* Its instructions are for `waketop trace`. */
static void take_snapshot(struct exporter *exporter, const struct pt_snapshot *snapshot)
{
    struct bytes *out = &exporter->out;
    bytes_printf(out,
                 "{\"time_ns\":%" PRId64
                 ",\"cpu\":null,\"kind\":\"snapshot\",\"fact\":true,\"number\":"
                 "%zu,\"origin\":\"%s\",\"bytes\":%zu,\"text\":",
                 snapshot->header.time_ns, exporter->snapshot_count,
                 pt_snapshot_origin_name(snapshot), snapshot->trace.count);
    writer_put_json_string(out, pt_snapshot_thread_name(snapshot).text);
    bytes_printf(out, "}\n");
}

static void free_lines(struct exporter *exporter)
{
    struct lines *lines = exporter->state;
    fact_table_free(&lines->told);
    last_values_free(&lines->runs);
    ARRAY_FREE(&lines->heap);
}

const struct format jsonl_format = {.state_bytes = sizeof(struct lines),
                                    .take_fact = take_fact,
                                    .take_segment = take_segment,
                                    .take_snapshot = take_snapshot,
                                    .free = free_lines};
