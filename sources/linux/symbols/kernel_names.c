#include "sources/linux/symbols/kernel_names.h"

struct kernel_names {
    struct symbols *symbols;
    size_t seen_count;
    bool follows_kernel;
};

static void *names_open(struct collector_context *context, struct fault *fault)
{
    (void)fault;
    struct kernel_names *self = array_allocate(1, sizeof *self);
    self->symbols = context->symbols;
    return self;
}

static void names_symbolize(void *state, const struct address_list *routines)
{
    struct kernel_names *self = state;
    while (self->seen_count < routines->count) {
        uint64_t address = routines->items[self->seen_count++];
        if (address >> 31 == 0) /* a number has a name already */
            continue;
        if (!self->follows_kernel)
            symbols_follow(self->symbols, 0);
        self->follows_kernel = true;
        if (routines->are_hidden)
            symbols_request_hidden(self->symbols, address, (uint32_t)self->seen_count);
        else
            symbols_request(self->symbols, 0, address);
    }
}

const struct collector kernel_names_collector = {
    .name = "kernel names",
    .collects = COLLECT_WAKERS,
    .open = names_open,
    .symbolize = names_symbolize,
    .close = free,
};
