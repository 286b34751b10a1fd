#include "sources/symbols/symbols.h"

#include "decode/fact.h"
#include "decode/support/id_map.h"
#include "sources/symbols/resolver.h"
#include "sources/thread.h"

#include <stdatomic.h>
#include <uv.h>

/* A symbol server may keep the thread for minutes. Closing waits this long, and then leaves the
 * thread to clean up after itself. */
#define CLOSE_LIMIT_NS (2 * NS_PER_S)

enum symbol_job_kind { JOB_FOLLOW, JOB_MODULE, JOB_FORGET, JOB_ADDRESS };

struct symbol_job {
    enum symbol_job_kind kind;
    uint32_t pid;
    struct module *module; /* the job's own copy, or NULL */
    uint64_t address;
    uint32_t number; /* that stands for a hidden address, or zero */
};

struct symbol_jobs {
    struct symbol_job *items;
    size_t count, capacity;
};

struct symbols {
    /* The caller's own. */
    ARRAY(struct requested_addresses {
        int64_t pid;
        struct id_map addresses;
    }) requested;
    uv_thread_t thread;
    bool has_thread;

    struct resolver resolver; /* the thread's while it is busy, and else the caller's */

    uv_mutex_t lock; /* over what follows */
    uv_cond_t work, rest;
    struct symbol_jobs requests;
    struct bytes facts;
    bool busy, abandoned;
    atomic_bool closing;
};

static void answer(struct resolver *resolver, const struct symbol_job *job, struct bytes *facts)
{
    struct symbol_name name;
    uint64_t offset;
    if (!resolver_name(resolver, job->pid, job->address, &name, &offset))
        return;
    if (job->number)
        symbol_name_put(&name, job->pid, job->number, 0, facts);
    else
        symbol_name_put(&name, job->pid, job->address, offset, facts);
}

static void serve(struct resolver *resolver, const struct symbol_job *job, struct bytes *facts)
{
    switch (job->kind) {
    case JOB_FOLLOW: resolver_follow(resolver, job->pid); break;
    case JOB_MODULE: resolver_add_module(resolver, job->pid, job->module); break;
    case JOB_FORGET: resolver_forget(resolver, job->pid); break;
    case JOB_ADDRESS: answer(resolver, job, facts); break;
    }
}

static void requests_free(struct symbol_jobs *requests)
{
    ARRAY_EACH (request, requests) {
        if (request->module)
            module_free(request->module);
        free(request->module);
    }
    ARRAY_FREE(requests);
}

static void destroy(struct symbols *symbols)
{
    resolver_free(&symbols->resolver);
    requests_free(&symbols->requests);
    ARRAY_FREE(&symbols->facts);
    uv_cond_destroy(&symbols->work);
    uv_cond_destroy(&symbols->rest);
    uv_mutex_destroy(&symbols->lock);
    free(symbols);
}

/* Each answer is handed over at once, so that a slow module does not hold back those before it. */
static void serve_round(struct symbols *symbols, struct symbol_jobs *round)
{
    struct bytes facts = {0};
    symbols->resolver.round++;
    for (size_t i = 0; i < round->count && !symbols->closing; i++) {
        serve(&symbols->resolver, &round->items[i], &facts);
        uv_mutex_lock(&symbols->lock);
        bytes_put(&symbols->facts, facts.items, facts.count);
        uv_mutex_unlock(&symbols->lock);
        facts.count = 0;
    }
    ARRAY_FREE(&facts);
    requests_free(round);
}

static void run(void *context)
{
    struct symbols *symbols = context;
    uv_mutex_lock(&symbols->lock);
    while (!symbols->closing) {
        struct symbol_jobs round = symbols->requests;
        if (round.count == 0) {
            symbols->busy = false;
            uv_cond_signal(&symbols->rest);
            uv_cond_wait(&symbols->work, &symbols->lock);
            continue;
        }
        symbols->requests = (struct symbol_jobs){0};
        uv_mutex_unlock(&symbols->lock);
        serve_round(symbols, &round);
        uv_mutex_lock(&symbols->lock);
    }
    bool abandoned = symbols->abandoned;
    symbols->busy = false;
    uv_cond_signal(&symbols->rest);
    uv_mutex_unlock(&symbols->lock);
    if (abandoned)
        destroy(symbols);
}

/* With the lock held. After a failure the requests wait, and each new one tries again. */
static void start_thread(struct symbols *symbols)
{
    struct fault fault;
    symbols->has_thread = thread_start(&symbols->thread, run, symbols, "read symbols", &fault);
    if (!symbols->has_thread && symbols->requests.count == 0)
        fact_put_note(&symbols->facts, NOTE_NO_NAMES, "Addresses may lack their names: %s.",
                      fault.text);
}

static void send_request(struct symbols *symbols, struct symbol_job request)
{
    uv_mutex_lock(&symbols->lock);
    if (!symbols->has_thread)
        start_thread(symbols);
    *ARRAY_PUSH(&symbols->requests) = request;
    symbols->busy = symbols->has_thread;
    uv_cond_signal(&symbols->work);
    uv_mutex_unlock(&symbols->lock);
}

struct symbols *symbols_open(void)
{
    struct symbols *symbols = array_allocate(1, sizeof *symbols);
    if (uv_mutex_init(&symbols->lock) != 0 || uv_cond_init(&symbols->work) != 0 ||
        uv_cond_init(&symbols->rest) != 0)
        abort();
    return symbols;
}

void symbols_follow(struct symbols *symbols, uint32_t pid)
{
    send_request(symbols, (struct symbol_job){.kind = JOB_FOLLOW, .pid = pid});
}

void symbols_add_module(struct symbols *symbols, uint32_t pid, const struct module *module)
{
    struct module copy = module_copy(module);
    send_request(symbols, (struct symbol_job){JOB_MODULE, pid,
                                              .module = array_duplicate(&copy, sizeof copy)});
}

void symbols_forget(struct symbols *symbols, uint32_t pid)
{
    size_t at = ARRAY_POSITION(&symbols->requested, pid);
    if (at < symbols->requested.count && symbols->requested.items[at].pid == pid) {
        id_map_free(&symbols->requested.items[at].addresses);
        ARRAY_REMOVE(&symbols->requested, at, 1);
    }
    send_request(symbols, (struct symbol_job){.kind = JOB_FORGET, .pid = pid});
}

void symbols_request(struct symbols *symbols, uint32_t pid, uint64_t address)
{
    size_t at = ARRAY_POSITION(&symbols->requested, pid);
    if (at == symbols->requested.count || symbols->requested.items[at].pid != pid)
        ARRAY_INSERT(&symbols->requested, at)->pid = pid;
    struct id_map *addresses = &symbols->requested.items[at].addresses;
    if (id_map_get(addresses, address))
        return;
    id_map_put(addresses, address, true);
    send_request(symbols, (struct symbol_job){JOB_ADDRESS, pid, .address = address});
}

void symbols_request_all(struct symbols *symbols, struct code_addresses *unnamed)
{
    ARRAY_EACH (code, unnamed)
        symbols_request(symbols, code->pid, code->address);
    unnamed->count = 0;
}

void symbols_request_hidden(struct symbols *symbols, uint64_t address, uint32_t number)
{
    send_request(symbols, (struct symbol_job){JOB_ADDRESS, .address = address, .number = number});
}

void symbols_take(struct symbols *symbols, struct bytes *facts)
{
    uv_mutex_lock(&symbols->lock);
    bytes_put(facts, symbols->facts.items, symbols->facts.count);
    ARRAY_FREE(&symbols->facts);
    uv_mutex_unlock(&symbols->lock);
}

/* With the lock held. */
static bool wait_for_rest(struct symbols *symbols, int64_t limit_ns)
{
    uint64_t deadline_ns = uv_hrtime() + (uint64_t)limit_ns;
    for (uint64_t now_ns; symbols->busy && (now_ns = uv_hrtime()) < deadline_ns;)
        uv_cond_timedwait(&symbols->rest, &symbols->lock, deadline_ns - now_ns);
    return !symbols->busy;
}

bool symbols_finish(struct symbols *symbols, int64_t limit_ns, struct bytes *facts)
{
    uv_mutex_lock(&symbols->lock);
    bool has_all = wait_for_rest(symbols, limit_ns);
    uv_mutex_unlock(&symbols->lock);
    symbols_take(symbols, facts);
    return has_all;
}

/* Only the caller's next request would make the thread busy again. */
static struct resolver *borrow_resolver(struct symbols *symbols)
{
    uv_mutex_lock(&symbols->lock);
    while (symbols->busy)
        uv_cond_wait(&symbols->rest, &symbols->lock);
    uv_mutex_unlock(&symbols->lock);
    return &symbols->resolver;
}

struct symbol_name symbols_look_up(struct symbols *symbols, const struct module *module,
                                   uint64_t address)
{
    struct symbol_name name;
    resolver_name_in(borrow_resolver(symbols), module, address, &name);
    return name;
}

bool symbols_find_member(struct symbols *symbols, const struct module *module, const char *type,
                         const char *member, uint32_t *bytes)
{
    return resolver_find_member(borrow_resolver(symbols), module, type, member, bytes);
}

void symbols_close(struct symbols *symbols)
{
    ARRAY_EACH (requested, &symbols->requested)
        id_map_free(&requested->addresses);
    ARRAY_FREE(&symbols->requested);

    uv_mutex_lock(&symbols->lock);
    symbols->closing = true;
    uv_cond_signal(&symbols->work);
    bool abandoned = symbols->abandoned = !wait_for_rest(symbols, CLOSE_LIMIT_NS);
    uv_mutex_unlock(&symbols->lock);
    if (abandoned)
        return;
    if (symbols->has_thread)
        uv_thread_join(&symbols->thread);
    destroy(symbols);
}
