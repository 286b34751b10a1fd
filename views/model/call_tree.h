/* A heap's call stacks as one tree, from the outermost function down. */
#pragma once

#include "views/model/heap/growth.h"
#include "views/model/heap/stacks.h"

/* A function on one path. Its figures are the sums of those of the stacks that pass through it. */
struct call_node {
    struct stack_growth sum; /* its id is that of the first of those stacks */
    uint32_t frame;          /* its place in that stack */
    uint64_t path;           /* a hash of the names down to it, which lasts while they do */
    uint64_t name_hash;      /* of its own name */
    uint32_t parent;
    unsigned depth; /* the number of its callers */
};

struct call_tree {
    struct call_node *items; /* each before its callees */
    size_t count, capacity;
};

/* `order` compares two struct stack_growth, as for qsort. */
void call_tree_build(struct call_tree *tree, const struct growth *growth,
                     const struct heap_growth *heap, int (*order)(const void *, const void *));
