#include "sources/linux/heap/finder.h"

#include "decode/fact.h"
#include "sources/linux/symbols/kept.h"
#include "sources/thread.h"

struct finding {
    enum { FINDING_MODULE, FINDING_PERF_MAP, FINDING_ADDRESSES, FINDING_END } kind;
    uint32_t symbol_pid;
    struct logged_module module;
    struct perf_map_writer writer;
    struct method_source perf_map; /* zeroed until it is open, and once it is handed on */
    struct code_addresses addresses;
};

struct finder {
    struct symbols *symbols;
    uv_async_t *doorbell;
    uv_thread_t thread;
    bool has_thread;
    struct fault refusal; /* of a thread, until the user is told */

    uv_mutex_t lock; /* over what follows */
    uv_cond_t work, rest;
    ARRAY(struct finding *) findings;
    size_t ready_count; /* the first so many need no more work */
    bool is_busy, is_awaited, is_closed;
    bool is_abandoned; /* to the thread, which then frees it */
};

struct finder *finder_open(struct symbols *symbols, uv_async_t *doorbell)
{
    struct finder *self = array_allocate(1, sizeof *self);
    self->symbols = symbols;
    self->doorbell = doorbell;
    if (uv_mutex_init(&self->lock) != 0 || uv_cond_init(&self->work) != 0 ||
        uv_cond_init(&self->rest) != 0)
        abort();
    return self;
}

static void free_finding(struct finding *finding)
{
    logged_free(&finding->module);
    if (finding->perf_map.close)
        finding->perf_map.close(finding->perf_map.context);
    ARRAY_FREE(&finding->addresses);
    free(finding);
}

static void free_finder(struct finder *self)
{
    ARRAY_EACH (finding, &self->findings)
        free_finding(*finding);
    ARRAY_FREE(&self->findings);
    uv_cond_destroy(&self->work);
    uv_cond_destroy(&self->rest);
    uv_mutex_destroy(&self->lock);
    free(self);
}

static void find(struct finding *finding)
{
    if (finding->kind == FINDING_MODULE) {
        logged_find(&finding->module);
    } else if (finding->kind == FINDING_PERF_MAP) {
        perf_map_describe_writer(finding->writer.pid, &finding->writer);
        finding->perf_map = perf_map_open(&finding->writer);
    }
}

static void run(void *context)
{
    struct finder *self = context;
    uv_mutex_lock(&self->lock);
    while (!self->is_closed) {
        self->is_busy = self->ready_count < self->findings.count;
        if (!self->is_busy) {
            if (!self->is_awaited && self->ready_count > 0)
                uv_async_send(self->doorbell);
            uv_cond_signal(&self->rest);
            uv_cond_wait(&self->work, &self->lock);
            continue;
        }
        struct finding *finding = self->findings.items[self->ready_count];
        uv_mutex_unlock(&self->lock);
        find(finding);
        uv_mutex_lock(&self->lock);
        self->ready_count++;
    }
    bool is_abandoned = self->is_abandoned;
    uv_mutex_unlock(&self->lock);
    if (is_abandoned)
        free_finder(self);
}

static void add(struct finder *self, struct finding finding)
{
    bool needs_work = finding.kind == FINDING_MODULE || finding.kind == FINDING_PERF_MAP;
    if (needs_work && !self->has_thread)
        self->has_thread = thread_start(&self->thread, run, self, "find files", &self->refusal);
    if (finding.kind == FINDING_MODULE && !self->has_thread) {
        struct module unfound = finding.module.module;
        kept_do_without(&unfound);
        unfound = module_copy(&unfound);
        module_free(&finding.module.module);
        finding.module.module = unfound;
    }
    uv_mutex_lock(&self->lock);
    self->ready_count +=
        self->ready_count == self->findings.count && !(needs_work && self->has_thread);
    *ARRAY_PUSH(&self->findings) = array_duplicate(&finding, sizeof finding);
    uv_mutex_unlock(&self->lock);
}

void finder_add_module(struct finder *self, uint32_t symbol_pid, struct logged_module module)
{
    add(self, (struct finding){FINDING_MODULE, symbol_pid, .module = module});
}

void finder_add_perf_map(struct finder *self, uint32_t symbol_pid, struct perf_map_writer writer)
{
    add(self, (struct finding){FINDING_PERF_MAP, symbol_pid, .writer = writer});
}

void finder_request_all(struct finder *self, struct code_addresses *unnamed)
{
    if (unnamed->count == 0)
        return;
    add(self, (struct finding){FINDING_ADDRESSES, .addresses = *unnamed});
    *unnamed = (struct code_addresses){0};
}

void finder_forget(struct finder *self, uint32_t symbol_pid)
{
    add(self, (struct finding){FINDING_END, .symbol_pid = symbol_pid});
}

static void hand_on(struct symbols *symbols, struct finding *finding)
{
    switch (finding->kind) {
    case FINDING_MODULE: logged_tell(&finding->module, symbols, finding->symbol_pid); break;
    case FINDING_PERF_MAP:
        if (finding->perf_map.read_new)
            symbols_add_method_source(symbols, finding->symbol_pid, finding->perf_map);
        finding->perf_map = (struct method_source){0};
        break;
    case FINDING_ADDRESSES: symbols_request_all(symbols, &finding->addresses); break;
    case FINDING_END: symbols_forget(symbols, finding->symbol_pid); break;
    }
    free_finding(finding);
}

/* With the lock held. */
static void await_all(struct finder *self, int64_t limit_ns)
{
    uint64_t now_ns = uv_hrtime(), deadline_ns = now_ns + (uint64_t)limit_ns;
    if (self->ready_count == self->findings.count)
        return;
    uv_cond_signal(&self->work);
    self->is_awaited = true;
    for (; self->ready_count < self->findings.count && now_ns < deadline_ns; now_ns = uv_hrtime())
        uv_cond_timedwait(&self->rest, &self->lock, deadline_ns - now_ns);
    self->is_awaited = false;
}

void finder_deliver(struct finder *self, int64_t limit_ns, struct bytes *notes)
{
    if (fault_is_set(&self->refusal))
        fact_put_note(notes, NOTE_NO_NAMES, "Addresses may lack their names: %s.",
                      self->refusal.text);
    self->refusal = (struct fault){0};
    uv_mutex_lock(&self->lock);
    await_all(self, limit_ns);
    for (size_t i = 0; i < self->ready_count; i++)
        hand_on(self->symbols, self->findings.items[i]);
    if (self->ready_count > 0)
        ARRAY_REMOVE(&self->findings, 0, self->ready_count);
    self->ready_count = 0;
    uv_mutex_unlock(&self->lock);
}

void finder_close(struct finder *self)
{
    uv_thread_t thread = self->thread;
    uv_mutex_lock(&self->lock);
    self->is_closed = true;
    bool is_abandoned = self->is_abandoned = self->is_busy;
    uv_cond_signal(&self->work);
    uv_mutex_unlock(&self->lock);
    if (is_abandoned) {
        pthread_detach(thread);
        return;
    }
    if (self->has_thread)
        uv_thread_join(&thread);
    free_finder(self);
}
