#include "views/exports/folded.h"

#include "decode/pt/calls.h"
#include "views/model/heap/stacks.h"
#include "views/reports/writer.h"

#include <inttypes.h>

/* A semicolon parts the frames, and the format has no way to quote one. */
static void put_frame(struct bytes *out, const char *name)
{
    size_t start = out->count;
    writer_put_clean_text(out, name[0] ? name : "?");
    for (size_t i = start; i < out->count; i++)
        out->items[i] = out->items[i] == ';' ? ':' : out->items[i];
}

static void put_heap_stack(struct exporter *exporter, const struct growth *growth,
                           const struct process_growth *process, const struct stack_growth *stack)
{
    const struct trend *trend = &stack->outstanding;
    int64_t grown_bytes = trend->sample_count >= 2 ? trend->change_bytes : trend->bytes;
    struct bytes *out = &exporter->out;
    struct call_stack calls;
    struct code_name name;
    if (grown_bytes <= 0)
        return;
    heap_stack_of(growth, process->heap.target, stack->id, &calls);
    put_frame(out, process->name);
    if (calls.depth == 0)
        bytes_printf(out, ";%s", calls.stand_in);
    for (size_t i = calls.own_to; i-- > 0;) {
        call_stack_frame(&calls, i, &name);
        bytes_put_u8(out, ';');
        put_frame(out, name.text);
    }
    bytes_printf(out, " %" PRId64 "\n", grown_bytes);
    exporter_flush_if_full(exporter);
}

/* Bytes and instructions cannot share a graph, so a heap goes first unless a snapshot is named. */
static bool reduces_heaps(const struct exporter *exporter)
{
    ARRAY_EACH (fact, &exporter->model->facts.all)
        if (fact->event.kind == FACT_HEAP_TARGET &&
            fact->event.heap_target.id != TARGET_PRIVATE_MEMORY)
            return exporter->settings.snapshot == 0;
    return false;
}

static void take_snapshot(struct exporter *exporter, const struct pt_snapshot *snapshot)
{
    if (reduces_heaps(exporter))
        return;
    struct pt_tree tree;
    struct bytes path = {0};
    ARRAY(size_t) path_ends = {0}; /* by depth */
    pt_tree_build(&tree, snapshot);
    for (uint32_t at = tree.root; at != NO_NODE; at = pt_tree_next(&tree, at, true)) {
        const struct pt_node *node = &tree.nodes.items[at];
        if (node->depth < path_ends.count)
            path_ends.count = node->depth;
        path.count = path_ends.count > 0 ? path_ends.items[path_ends.count - 1] : 0;
        bytes_printf(&path, "%s", at == tree.root ? "" : ";");
        put_frame(&path, at == tree.root ? pt_snapshot_thread_name(snapshot).text
                                         : call_name(&tree, node).text);
        *ARRAY_PUSH(&path_ends) = path.count;
        if (node->own_instructions > 0)
            bytes_printf(&exporter->out, "%s %" PRIu64 "\n", (const char *)path.items,
                         node->own_instructions);
        exporter_flush_if_full(exporter);
    }
    *(uint64_t *)exporter->state += tree.instructions;
    pt_tree_free(&tree);
    ARRAY_FREE(&path);
    ARRAY_FREE(&path_ends);
}

static bool finish(struct exporter *exporter, struct fault *fault)
{
    const uint64_t *instructions = exporter->state;
    if (!reduces_heaps(exporter))
        return *instructions > 0 ||
               fault_set(
                   fault,
                   exporter->snapshot_count > 0
                       ? "no instruction of its trace can be decoded; `waketop trace` says why"
                       : "it holds no call stacks; record with --collect heap or --collect trace");
    const struct growth *growth =
        model_growth(exporter->model, model_totals(exporter->model)->span);
    ARRAY_EACH (process, &growth->processes)
        ARRAY_EACH (stack, &process->heap.stacks)
            put_heap_stack(exporter, growth, process, stack);
    return true;
}

const struct format folded_format = {.state_bytes = sizeof(uint64_t),
                                     .needs_figures = true,
                                     .take_snapshot = take_snapshot,
                                     .finish = finish};
