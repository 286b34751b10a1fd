#include "decode/batch.h"
#include "decode/support/id_map.h"
#include "decode/support/text.h"
#include "sources/symbols/symbol_files.h"

#include <stdatomic.h>
#include <uv.h>

/* A symbol server may keep the thread for minutes. Closing waits this long, and then leaves the
 * thread to clean up after itself. */
#define CLOSE_LIMIT_NS (2 * NS_PER_S)

enum symbol_job_kind { JOB_FOLLOW, JOB_MODULE, JOB_FORGET, JOB_ADDRESS };

struct symbol_job {
    enum symbol_job_kind kind;
    uint32_t pid;
    struct module module; /* owns its path; of an address, only `base` is set */
    uint32_t number;      /* that stands for a hidden address, or zero */
};

struct symbol_jobs {
    struct symbol_job *items;
    size_t count, capacity;
};

/* Processes share these, so that each library is read once. */
struct known_file {
    struct module module; /* owns its path */
    struct symbol_file *symbols;
    bool tried;
};

struct process {
    int64_t pid;
    ARRAY(struct mapping {
        uint64_t base;
        uint64_t size;
        size_t file;
    }) mappings;
    bool followed;
    uint64_t listed_in_round;
};

/* The thread's own. */
struct resolver {
    ARRAY(struct known_file) files;
    ARRAY(struct process) processes; /* by pid */
    uint64_t round;
};

struct symbols {
    /* The caller's own. */
    ARRAY(struct asked {
        int64_t pid;
        struct id_map addresses;
    }) asked;
    uv_thread_t thread;
    bool has_thread;

    uv_mutex_t lock;
    uv_cond_t work, rest;
    struct symbol_jobs requests;
    struct bytes facts;
    bool busy, abandoned;
    atomic_bool closing;
};

struct module_listing {
    struct resolver *resolver;
    struct process *process;
};

static size_t file_of(struct resolver *resolver, const struct module *module)
{
    ARRAY_EACH (file, &resolver->files)
        if (module_is_same_file(&file->module, module))
            return (size_t)(file - resolver->files.items);
    struct known_file *file = ARRAY_PUSH(&resolver->files);
    *file = (struct known_file){.module = *module};
    file->module.path = text_duplicate(module->path);
    return resolver->files.count - 1;
}

static void add_mapping(void *context, const struct module *module)
{
    struct module_listing *listing = context;
    struct process *process = listing->process;
    for (size_t i = process->mappings.count; i-- > 0;) {
        const struct mapping *old = &process->mappings.items[i];
        if (module->base - old->base < old->size || old->base - module->base < module->size)
            ARRAY_REMOVE(&process->mappings, i, 1);
    }
    size_t file = file_of(listing->resolver, module);
    *ARRAY_PUSH(&process->mappings) = (struct mapping){module->base, module->size, file};
}

static void list_modules(struct resolver *resolver, struct process *process)
{
    process->listed_in_round = resolver->round;
    os_list_modules((uint32_t)process->pid,
                    (struct module_sink){add_mapping, &(struct module_listing){resolver, process}});
}

static const struct mapping *mapping_at(const struct process *process, uint64_t address)
{
    ARRAY_EACH (mapping, &process->mappings)
        if (address - mapping->base < mapping->size)
            return mapping;
    return NULL;
}

/* The three names share one text, a line each. */
static void append_line(char text[TEXT_LIMIT_BYTES], char *name, const char *ending)
{
    for (char *newline; (newline = strchr(name, '\n'));)
        *newline = ' ';
    text_append(text, TEXT_LIMIT_BYTES, "%s%s", name, ending);
}

static void resolve(struct resolver *resolver, struct process *process,
                    const struct symbol_job *request, struct bytes *facts)
{
    uint64_t address = request->module.base;
    if (!mapping_at(process, address) && process->followed &&
        process->listed_in_round != resolver->round)
        list_modules(resolver, process);
    const struct mapping *mapping = mapping_at(process, address);
    if (!mapping)
        return;
    struct known_file *file = &resolver->files.items[mapping->file];
    if (!file->tried)
        file->symbols = symbol_file_open(&file->module);
    file->tried = true;

    struct symbol_name name = {0};
    struct event fact = event_make(FACT_SYMBOL, 0, 0);
    fact.symbol.pid = (uint32_t)process->pid;
    fact.symbol.address = request->number ? request->number : address;
    fact.symbol.offset = request->number ? 0 : address - mapping->base;
    text_copy(name.module, sizeof name.module, text_base_name(file->module.path));
    if (file->symbols)
        symbol_file_look_up(file->symbols, address - mapping->base, &name);
    if (name.kernel_obstacle)
        fact_put_note(facts, NOTE_NO_KERNEL_NAMES, "%s", name.kernel_obstacle);
    fact.symbol.line = name.line;

    char text[TEXT_LIMIT_BYTES] = "";
    append_line(text, name.function, "\n");
    append_line(text, name.module, "\n");
    append_line(text, name.file, "");
    fact_put(facts, &fact, text);
}

static void serve(struct resolver *resolver, const struct symbol_job *request, struct bytes *facts)
{
    size_t at = ARRAY_POSITION(&resolver->processes, request->pid);
    if (at >= resolver->processes.count || resolver->processes.items[at].pid != request->pid)
        ARRAY_INSERT(&resolver->processes, at)->pid = request->pid;
    struct process *process = &resolver->processes.items[at];
    switch (request->kind) {
    case JOB_FOLLOW:
        process->followed = true;
        list_modules(resolver, process);
        break;
    case JOB_MODULE:
        add_mapping(&(struct module_listing){resolver, process}, &request->module);
        break;
    case JOB_FORGET:
        ARRAY_FREE(&process->mappings);
        ARRAY_REMOVE(&resolver->processes, at, 1);
        break;
    case JOB_ADDRESS: resolve(resolver, process, request, facts); break;
    }
}

static void resolver_free(struct resolver *resolver)
{
    ARRAY_EACH (file, &resolver->files) {
        if (file->symbols)
            symbol_file_close(file->symbols);
        free((char *)file->module.path);
    }
    ARRAY_EACH (process, &resolver->processes)
        ARRAY_FREE(&process->mappings);
    ARRAY_FREE(&resolver->files);
    ARRAY_FREE(&resolver->processes);
}

static void requests_free(struct symbol_jobs *requests)
{
    ARRAY_EACH (request, requests)
        free((char *)request->module.path);
    ARRAY_FREE(requests);
}

static void destroy(struct symbols *symbols)
{
    requests_free(&symbols->requests);
    ARRAY_FREE(&symbols->facts);
    uv_cond_destroy(&symbols->work);
    uv_cond_destroy(&symbols->rest);
    uv_mutex_destroy(&symbols->lock);
    free(symbols);
}

/* Each answer is handed over at once, so that a slow module does not hold back those before it. */
static void serve_round(struct symbols *symbols, struct resolver *resolver,
                        struct symbol_jobs *round)
{
    struct bytes facts = {0};
    resolver->round++;
    for (size_t i = 0; i < round->count && !symbols->closing; i++) {
        serve(resolver, &round->items[i], &facts);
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
    struct resolver resolver = {0};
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
        serve_round(symbols, &resolver, &round);
        uv_mutex_lock(&symbols->lock);
    }
    bool abandoned = symbols->abandoned;
    symbols->busy = false;
    uv_cond_signal(&symbols->rest);
    uv_mutex_unlock(&symbols->lock);
    resolver_free(&resolver);
    if (abandoned)
        destroy(symbols);
}

static void send_request(struct symbols *symbols, struct symbol_job request)
{
    uv_mutex_lock(&symbols->lock);
    if (!symbols->has_thread)
        symbols->has_thread = uv_thread_create(&symbols->thread, run, symbols) == 0;
    *ARRAY_PUSH(&symbols->requests) = request;
    symbols->busy = symbols->has_thread;
    uv_cond_signal(&symbols->work);
    uv_mutex_unlock(&symbols->lock);
}

struct symbols *symbols_open(void)
{
    struct symbols *symbols = array_allocate(1, sizeof *symbols);
    uv_mutex_init(&symbols->lock);
    uv_cond_init(&symbols->work);
    uv_cond_init(&symbols->rest);
    return symbols;
}

void symbols_follow(struct symbols *symbols, uint32_t pid)
{
    send_request(symbols, (struct symbol_job){.kind = JOB_FOLLOW, .pid = pid});
}

void symbols_add_module(struct symbols *symbols, uint32_t pid, const struct module *module)
{
    struct symbol_job request = {JOB_MODULE, pid, .module = *module};
    request.module.path = text_duplicate(module->path);
    send_request(symbols, request);
}

void symbols_forget(struct symbols *symbols, uint32_t pid)
{
    size_t at = ARRAY_POSITION(&symbols->asked, pid);
    if (at < symbols->asked.count && symbols->asked.items[at].pid == pid) {
        id_map_free(&symbols->asked.items[at].addresses);
        ARRAY_REMOVE(&symbols->asked, at, 1);
    }
    send_request(symbols, (struct symbol_job){.kind = JOB_FORGET, .pid = pid});
}

void symbols_request(struct symbols *symbols, uint32_t pid, uint64_t address)
{
    size_t at = ARRAY_POSITION(&symbols->asked, pid);
    if (at == symbols->asked.count || symbols->asked.items[at].pid != pid)
        ARRAY_INSERT(&symbols->asked, at)->pid = pid;
    struct id_map *addresses = &symbols->asked.items[at].addresses;
    if (id_map_get(addresses, address))
        return;
    id_map_put(addresses, address, true);
    send_request(symbols, (struct symbol_job){JOB_ADDRESS, pid, .module.base = address});
}

void symbols_request_hidden(struct symbols *symbols, uint64_t address, uint32_t number)
{
    send_request(symbols,
                 (struct symbol_job){JOB_ADDRESS, .module.base = address, .number = number});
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

bool symbols_wait(struct symbols *symbols, int64_t limit_ns)
{
    uv_mutex_lock(&symbols->lock);
    bool answered = wait_for_rest(symbols, limit_ns) && symbols->requests.count == 0;
    uv_mutex_unlock(&symbols->lock);
    return answered;
}

void symbols_close(struct symbols *symbols)
{
    ARRAY_EACH (asked, &symbols->asked)
        id_map_free(&asked->addresses);
    ARRAY_FREE(&symbols->asked);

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
