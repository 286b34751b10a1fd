/* Call stacks on Linux: a library preloaded into a COMMAND, and uprobes for what already runs. */
#include "sources/heap/collectors.h"
#include "sources/linux/heap/attached.h"
#include "sources/linux/heap/launched.h"

enum { ATTACHED_LIMIT = 8 };

struct linux_heaps {
    struct tracing tracing;
    struct launched *launched;
    ARRAY(struct attached *) attached;
};

static struct attached *find_attached(const struct linux_heaps *self, uint32_t pid)
{
    ARRAY_EACH (attached, &self->attached)
        if (attached_traces(*attached, pid))
            return *attached;
    return NULL;
}

static bool is_launched(const struct linux_heaps *self, uint32_t pid)
{
    return self->launched && launched_traces(self->launched, pid);
}

static void attach(struct linux_heaps *self, uint32_t pid)
{
    if (find_attached(self, pid) || is_launched(self, pid))
        return;
    if (self->attached.count == ATTACHED_LIMIT)
        tracing_refuse(&self->tracing, pid, "too many are traced already. Stop one of them.");
    else
        *ARRAY_PUSH(&self->attached) = attached_open(&self->tracing, pid);
}

static void release(struct linux_heaps *self, uint32_t pid)
{
    struct attached *attached = find_attached(self, pid);
    if (attached)
        attached_stop(attached, true);
}

static void *heaps_open(struct collector_context *context, struct fault *fault)
{
    struct linux_heaps *self = array_allocate(1, sizeof *self);
    (void)fault;
    tracing_init(&self->tracing, context, context->symbols);
    if (tracing_first_pid(&self->tracing))
        attach(self, tracing_first_pid(&self->tracing));
    return self;
}

static void heaps_poll(void *state, struct batch *out)
{
    struct linux_heaps *self = state;
    size_t kept = 0;
    tracing_begin_poll(&self->tracing, out);
    if (self->launched)
        launched_poll(self->launched, out);
    ARRAY_EACH (attached, &self->attached) {
        if (attached_poll(*attached, out))
            self->attached.items[kept++] = *attached;
        else
            attached_close(*attached);
    }
    self->attached.count = kept;
    tracing_end_poll(&self->tracing, out);
}

static void heaps_serve(void *state, const struct live_request *request)
{
    struct linux_heaps *self = state;
    tracing_serve(&self->tracing, request);
    if (request->kind == REQUEST_PREPARE_COMMAND &&
        self->tracing.context->settings->collect & COLLECT_HEAP)
        self->launched = launched_open(&self->tracing, request->launch);
    else if (request->kind == REQUEST_FOLLOW_COMMAND && self->launched)
        launched_follow(self->launched, request->pid);
    else if (request->kind == REQUEST_TRACE_HEAP)
        attach(self, request->pid);
    else if (request->kind == REQUEST_RELEASE_HEAP)
        release(self, request->pid);
}

static void heaps_stop(void *state)
{
    struct linux_heaps *self = state;
    self->tracing.is_ending = true;
    ARRAY_EACH (attached, &self->attached)
        attached_stop(*attached, false);
}

static void heaps_close(void *state)
{
    struct linux_heaps *self = state;
    if (self->launched)
        launched_close(self->launched);
    ARRAY_EACH (attached, &self->attached)
        attached_close(*attached);
    ARRAY_FREE(&self->attached);
    tracing_free(&self->tracing);
    free(self);
}

const struct collector heap_collector = {
    .name = "heap",
    .description = "call stacks of allocations, from a preloaded library or from uprobes",
    .collects = COLLECT_MEMORY | COLLECT_HEAP,
    .refusal_topic = NOTE_HEAP,
    .open = heaps_open,
    .poll = heaps_poll,
    .close = heaps_close,
    .stop = heaps_stop,
    .serve = heaps_serve,
};
