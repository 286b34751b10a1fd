#include "views/model/call_tree.h"

/* Past either limit, the slower stacks count as one. */
enum { STACK_LIMIT = 8192, NODE_LIMIT = STACK_LIMIT * FRAME_LIMIT, ROOT = 0 };

struct builder {
    struct call_tree nodes; /* the root is the first */
    struct id_map by_path;
};

/* Where a node's callees are, once the nodes are in order. */
struct links {
    uint32_t first_callee, next_sibling;
};

static uint32_t descend(struct builder *builder, uint32_t parent, uint64_t name_hash,
                        const struct stack_growth *stack, size_t frame)
{
    uint64_t path = hash_with(hash_with(builder->nodes.items[parent].path, name_hash), 0);
    uint32_t at = id_map_get(&builder->by_path, path);
    if (!at) {
        at = (uint32_t)builder->nodes.count;
        id_map_put(&builder->by_path, path, at);
        *ARRAY_PUSH(&builder->nodes) = (struct call_node){.sum = *stack,
                                                          .frame = (uint32_t)frame,
                                                          .path = path,
                                                          .name_hash = name_hash,
                                                          .parent = parent};
        return at;
    }
    struct stack_growth *sum = &builder->nodes.items[at].sum;
    sum->outstanding.bytes = MIN(sum->outstanding.bytes + stack->outstanding.bytes, BYTES_LIMIT);
    sum->outstanding.change_bytes = CLAMP(
        sum->outstanding.change_bytes + stack->outstanding.change_bytes, -BYTES_LIMIT, BYTES_LIMIT);
    sum->outstanding.bytes_per_s += stack->outstanding.bytes_per_s;
    if (sum->outstanding.shape != SHAPE_TURNOVER || stack->outstanding.shape != SHAPE_TURNOVER)
        sum->outstanding.shape = SHAPE_UNKNOWN;
    sum->kind = sum->kind == stack->kind ? sum->kind : STACK_KIND_BLOCK;
    sum->blocks += stack->blocks;
    sum->allocations_per_s += stack->allocations_per_s;
    return at;
}

static void add_stack(struct builder *builder, const struct growth *growth, uint32_t target,
                      const struct stack_growth *stack)
{
    struct call_stack calls;
    uint32_t at = ROOT;
    heap_stack_of(growth, target, stack->id, &calls);
    if (calls.depth == 0)
        descend(builder, at, hash_text(0, calls.stand_in), stack, 0);
    for (size_t frame = calls.own_to; frame-- > 0;)
        at = descend(builder, at, call_stack_at(&calls, frame)->name_hash, stack, frame);
}

static void list_callees(struct call_tree *tree, const struct call_tree *nodes,
                         const struct links *links, uint32_t parent, unsigned depth)
{
    for (uint32_t at = links[parent].first_callee; at; at = links[at].next_sibling) {
        struct call_node node = nodes->items[at];
        node.depth = depth;
        *ARRAY_PUSH(tree) = node;
        list_callees(tree, nodes, links, at, depth + 1);
    }
}

void call_tree_build(struct call_tree *tree, const struct growth *growth,
                     const struct heap_growth *heap, int (*order)(const void *, const void *))
{
    struct builder builder = {0};
    *ARRAY_PUSH(&builder.nodes) = (struct call_node){0};
    for (size_t i = 0; i < heap->stacks.count; i++) {
        struct stack_growth stack = heap->stacks.items[i];
        stack.id = i < STACK_LIMIT && builder.nodes.count < NODE_LIMIT ? stack.id : STACK_OTHERS;
        add_stack(&builder, growth, heap->target, &stack);
    }
    if (heap->untraced_cause != UNTRACED_NONE)
        add_stack(&builder, growth, heap->target, &heap->untraced);

    /* A node starts with its sum, so a copy sorts by `order`, and its path leads back to it. */
    size_t count = builder.nodes.count;
    struct call_node *sorted = array_duplicate(builder.nodes.items, count * sizeof *sorted);
    struct links *links = array_allocate(count, sizeof *links);
    qsort(sorted + 1, count - 1, sizeof *sorted, order);
    for (size_t i = count; i-- > 1;) {
        uint32_t at = id_map_get(&builder.by_path, sorted[i].path);
        links[at].next_sibling = links[sorted[i].parent].first_callee;
        links[sorted[i].parent].first_callee = at;
    }
    tree->count = 0;
    list_callees(tree, &builder.nodes, links, ROOT, 0);
    free(sorted);
    free(links);
    ARRAY_FREE(&builder.nodes);
    id_map_free(&builder.by_path);
}
