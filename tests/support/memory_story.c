#include "tests/support/memory_story.h"

#include "decode/heap/delta_encoder.h"
#include "decode/pipeline/pipeline.h"

static void put_value(struct event_list *values, uint32_t id, uint64_t bytes, uint64_t blocks,
                      uint64_t allocations)
{
    struct event *value = event_add(values, EVENT_MEMORY_VALUE, LANE_MEMORY, 0);
    value->memory_value.id = id;
    value->memory_value.bytes = bytes;
    value->memory_value.blocks = (uint32_t)blocks;
    value->memory_value.allocations = allocations;
}

static void put_name(struct bytes *facts, uint32_t pid, const char *name)
{
    struct event fact = event_make(FACT_PROCESS, 0, 0);
    fact.process.pid = pid;
    fact_put(facts, &fact, name);
}

static void put_heap_facts(struct bytes *facts, const struct story *story)
{
    static const char *const stacks[STACK_COUNT] = {"11 41", "11 51", "21 41", "61 71 31 41"};
    static const char *const names[] = {
        "keep_row\napp\n", "keep_name\napp\n",    "grow_pool\napp\n",    "serve\napp\n",
        "replay\napp\n",   "mmap64\nlibc.so.6\n", "\nlibjemalloc.so.2\n"};
    struct event fact = event_make(FACT_HEAP_TARGET, 0, 0);
    fact.heap_target.id = TARGET;
    fact.heap_target.pid = PID;
    fact.heap_target.method = (uint8_t)story->method;
    fact.heap_target.sample_bytes = story->sample_bytes;
    fact.heap_target.approximate = story->is_approximate;
    fact_put(facts, &fact, "app\n");
    for (uint32_t i = 0; i < STACK_COUNT; i++) {
        fact = event_make(FACT_HEAP_STACK, 0, 0);
        fact.heap_stack.target = TARGET;
        fact.heap_stack.id = STACK_FIRST + i;
        fact.heap_stack.symbol_pid = PID;
        fact.heap_stack.kind = i == MAPPING ? STACK_KIND_MAPPING : STACK_KIND_BLOCK;
        fact_put(facts, &fact, stacks[i]);
    }
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        fact = event_make(FACT_SYMBOL, 0, 0);
        fact.symbol.pid = PID;
        fact.symbol.address = 0x10 * (i + 1);
        fact_put(facts, &fact, names[i]);
    }
}

static void tell(struct delta_encoder *encoder, uint32_t target, uint64_t s, int64_t lag_ns,
                 struct event_list *values, struct batch *out)
{
    struct event sample = event_make(EVENT_MEMORY_SAMPLE, LANE_MEMORY,
                                     (int64_t)s * NS_PER_S + (900 + target) * NS_PER_MS);
    sample.memory_sample.target = target;
    sample.memory_sample.taken_ns = sample.time_ns - lag_ns;
    sample.memory_sample.allocated_bytes = target ? values->items[0].memory_value.bytes : 0;
    sample.memory_sample.tells_shared = target == TARGET_PRIVATE_MEMORY;
    delta_encoder_put(encoder, sample, values, &out->events);
}

static void put_processes(struct event_list *values, struct bytes *facts, const struct story *story,
                          uint64_t s)
{
    struct moment now = story->at(s);
    put_value(values, 1, MIB, 0, 0);
    put_value(values, PID, now.private_bytes, 0, now.data_bytes);
    for (uint64_t born_s = s - MIN(s, 5); story->has_crowd && born_s <= s; born_s++) {
        put_name(facts, OTHERS_PID + (uint32_t)born_s, "cc1");
        put_value(values, OTHERS_PID + (uint32_t)born_s, (s - born_s + 1) * 9 * MIB, born_s, 0);
    }
    put_value(values, PID | VALUE_SHARED_BIT, now.shared_bytes, 0, 0);
}

static void put_heap(struct event_list *values, const struct story *story, uint64_t s)
{
    struct moment now = story->at(s);
    uint64_t block_bytes = story->block_bytes ? story->block_bytes : 4 * KIB;
    put_value(values, VALUE_TOTAL, 0, 0, 1);
    for (uint32_t i = 0; i < STACK_COUNT; i++) {
        uint64_t blocks = now.stack_bytes[i] / (i == MAPPING ? MIB : block_bytes);
        blocks = now.blocks[i] ? now.blocks[i] : blocks;
        put_value(values, STACK_FIRST + i, now.stack_bytes[i], blocks, blocks);
        values->items[0].memory_value.bytes += now.stack_bytes[i];
        values->items[0].memory_value.blocks += (uint32_t)blocks;
        values->items[0].memory_value.allocations += blocks;
    }
    for (uint32_t kind = 0; kind < STACK_KIND_COUNT; kind++)
        put_value(values, VALUE_OLDER + kind, 0, 0, now.older_frees[kind]);
    put_value(values, VALUE_TRACER, now.tracer_bytes, 0, 0);
}

void play_story(const struct story *story, struct chunk_sink sink)
{
    static struct pipeline pipeline;
    struct delta_encoder processes = {0}, heap = {0};
    struct batch batch = {0};
    struct event_list values = {0};
    struct event capture = event_make(FACT_CAPTURE, 0, 0);
    capture.capture.system = story->method == HEAP_ETW ? SYSTEM_WINDOWS : SYSTEM_LINUX;
    pipeline_init(&pipeline, sink);
    pipeline_declare_cpu(&pipeline, 0);
    pipeline_set_basis(&pipeline, BASIS_TRANSITIONS, "synthetic");
    chain_assert(&pipeline.chains, 0, ACTIVITY_IDLE, 0);
    fact_put(&batch.facts, &capture, "lab");
    fact_put(&batch.facts, &(struct event){.kind = FACT_HEAP_TARGET}, NULL);
    put_name(&batch.facts, 1, "init");
    put_name(&batch.facts, PID, "app");
    if (story->method != HEAP_POLLED)
        put_heap_facts(&batch.facts, story);
    for (uint64_t s = 0; s < story->seconds; s++) {
        delta_encoder_carry(&heap, (int64_t)s * NS_PER_S + 1, &batch.events);
        put_processes(&values, &batch.facts, story, s);
        tell(&processes, TARGET_PRIVATE_MEMORY, s, 0, &values, &batch);
        if (story->method != HEAP_POLLED) {
            put_heap(&values, story, s);
            tell(&heap, TARGET, s, story->lag_ns, &values, &batch);
        }
        pipeline_add(&pipeline, &batch);
        pipeline_seal(&pipeline, (int64_t)(s + 1) * NS_PER_S);
    }
    pipeline_free(&pipeline);
    delta_encoder_free(&processes);
    delta_encoder_free(&heap);
    batch_free(&batch);
    ARRAY_FREE(&values);
}
