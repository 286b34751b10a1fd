/* Asks the symbol service for the kernel's routines that the other collectors come across. */
#include "sources/live/collector.h"
#include "sources/symbols/symbols.h"

#define LAST_WAIT_NS (2 * NS_PER_S)

struct kernel_names {
    struct symbols *symbols;
    size_t seen_count;
    bool follows_kernel, is_stopping;
};

static void *names_open(struct collector_context *context, struct fault *fault)
{
    (void)context;
    (void)fault;
    struct kernel_names *self = array_allocate(1, sizeof *self);
    self->symbols = symbols_open();
    return self;
}

static void names_symbolize(void *state, const struct address_list *routines, struct bytes *facts)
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
    if (self->is_stopping)
        symbols_finish(self->symbols, LAST_WAIT_NS, facts);
    else
        symbols_take(self->symbols, facts);
}

static void names_poll(void *state, struct batch *out)
{
    symbols_take(((struct kernel_names *)state)->symbols, &out->facts);
}

static void names_stop(void *state)
{
    ((struct kernel_names *)state)->is_stopping = true;
}

static void names_close(void *state)
{
    symbols_close(((struct kernel_names *)state)->symbols);
    free(state);
}

const struct collector kernel_names_collector = {
    .name = "kernel names",
    .collects = COLLECT_WAKERS,
    .open = names_open,
    .poll = names_poll,
    .symbolize = names_symbolize,
    .stop = names_stop,
    .close = names_close,
};
