#include "sources/pt/tracer.h"

#include "decode/pt/packets.h"
#include "decode/support/text.h"
#include "sources/pt/cpu.h"
#include "sources/pt/modules.h"

#include <inttypes.h>

enum { BUSY_SAMPLE_MS = 200, PROGRESS_STEP_PERMILLE = 20 };
#define SHORTEST_STEP_LIMIT_NS (5 * NS_PER_S)
#define STEP_ALLOWANCE_NS (250 * NS_PER_US)
#define STEP_REMEDY "--step N single-steps the thread instead."

static void publish(struct tracer *self, enum tracer_activity activity)
{
    self->status.activity = activity;
    self->status.done_permille = 0;
    self->host.publish(self->host.context, &self->status, NULL);
}

static void rest(struct tracer *self)
{
    publish(self, self->armed ? TRACER_ARMED : TRACER_IDLE);
}

static void complain(struct tracer *self, const struct fault *fault)
{
    text_copy(self->status.message, sizeof self->status.message, fault->text);
}

static bool on_progress(void *context, uint64_t done, uint64_t total)
{
    struct tracer *self = context;
    unsigned permille = total ? (unsigned)(1000 * (double)MIN(done, total) / (double)total) : 0;
    unsigned shown = self->status.done_permille;
    permille = MAX(permille, done > 0);
    if (permille / PROGRESS_STEP_PERMILLE != shown / PROGRESS_STEP_PERMILLE ||
        (permille && !shown)) {
        self->status.done_permille = permille;
        self->host.publish(self->host.context, &self->status, NULL);
    }
    return !self->host.is_cancelled(self->host.context);
}

bool tracer_open(struct tracer *tracer, struct fault *fault)
{
    const struct pt_settings *settings = &tracer->settings;
    tracer->status = (struct tracer_status){
        .can_step = os_step != NULL,
        .has_triggers = tracer->snapshot_ring != NULL,
        .ring_bytes = settings->ring_bytes ? settings->ring_bytes : DEFAULT_RING_BYTES,
        .mode = settings->mode,
        .step_count = settings->step_count};
    text_copy(tracer->status.filter, sizeof tracer->status.filter,
              settings->filter ? settings->filter : "");
    bool opened = code_loader_open(&tracer->loader, settings, fault);
    tracer->loader.symbols = tracer->symbols;
    tracer->loader.on_progress = on_progress;
    tracer->loader.context = tracer;
    return opened;
}

static void probe(struct tracer *self)
{
    struct fault fault = {0};
    if (!self->has_probed && !self->snapshot_ring && !os_pt_probe(self->root, &fault))
        text_copy(self->status.no_hardware, sizeof self->status.no_hardware, fault.text);
    self->has_probed = self->status.is_known = true;
}

static int by_tid(const void *a, const void *b)
{
    return ORDER(((const struct listed_thread *)a)->tid, ((const struct listed_thread *)b)->tid);
}

/* The busiest first, and then the newest processes. */
static int by_interest(const void *a, const void *b)
{
    const struct listed_thread *one = a, *other = b;
    if (one->busy_permille != other->busy_permille)
        return ORDER(other->busy_permille, one->busy_permille);
    return one->pid != other->pid ? ORDER(other->pid, one->pid) : by_tid(a, b);
}

static void list_threads(struct tracer *self)
{
    struct thread_list before = {0}, after = {0};
    uint64_t started_ns = uv_hrtime();
    os_list_threads(&before);
    ARRAY_SORT(&before, by_tid);
    uv_sleep(BUSY_SAMPLE_MS);
    uint64_t elapsed_us = (uv_hrtime() - started_ns) / NS_PER_US + 1;
    os_list_threads(&after);
    ARRAY_EACH (thread, &after) {
        const struct listed_thread *then =
            before.count ? bsearch(thread, before.items, before.count, sizeof *thread, by_tid)
                         : NULL;
        uint64_t busy_us = thread->cpu_us - (then ? MIN(then->cpu_us, thread->cpu_us) : 0);
        thread->busy_permille = MIN(busy_us * 1000 / elapsed_us, 1000);
    }
    ARRAY_SORT(&after, by_interest);
    self->host.publish(self->host.context, &self->status, &after);
    ARRAY_FREE(&before);
    ARRAY_FREE(&after);
}

static void disarm(struct tracer *self)
{
    if (self->armed) {
        os_pt_disarm(self->armed);
        os_memory_close(&self->memory);
    }
    pt_snapshot_release(self->modules);
    self->armed = NULL;
    self->modules = NULL;
    self->status.caveat[0] = '\0';
}

static void note_modules(struct tracer *self)
{
    if (!self->modules)
        self->modules = pt_snapshot_create();
    pt_add_live_modules(self->modules, self->status.target.pid);
    if (self->status.mode != PT_MODE_USER)
        pt_add_live_modules(self->modules, 0);
}

/* "libc" will do for libc.so.6, and "game" for game.exe. */
static bool is_named(const struct module *module, const char *name)
{
    struct pt_module_name whole = pt_module_name(module), stem = whole;
    stem.text[strcspn(stem.text, ".")] = '\0';
    return text_equal_ignoring_case(whole.text, name) || text_equal_ignoring_case(stem.text, name);
}

static bool make_request(struct tracer *self, struct fault *fault)
{
    const struct pt_settings *settings = &self->settings;
    const struct tracer_status *status = &self->status;
    self->target = (struct pt_target){self->root, status->target, status->ring_bytes, status->mode,
                                      settings->filter_range};
    note_modules(self);
    if (!settings->filter || settings->filter_range.to > 0)
        return true;
    ARRAY_EACH (module, &self->modules->modules) {
        if (is_named(module, text_base_name(settings->filter))) {
            self->target.filter = module_range(module);
            return true;
        }
    }
    fault_set(fault, "--trace-filter: %s has not loaded %s. It has", status->target.process,
              settings->filter);
    ARRAY_EACH (module, &self->modules->modules)
        text_append(fault->text, sizeof fault->text, "%s %s",
                    module > self->modules->modules.items ? "," : "", pt_module_name(module).text);
    text_append(fault->text, sizeof fault->text,
                self->modules->modules.count ? "." : " no module that can be seen.");
    return false;
}

static bool arm(struct tracer *self, struct fault *fault)
{
    struct tracer_status *status = &self->status;
    disarm(self);
    if (status->no_hardware[0])
        return fault_set(fault, "%s%s", status->no_hardware,
                         status->can_step ? " " STEP_REMEDY : "");
    if (make_request(self, fault))
        self->armed = os_pt_arm(&self->target, status->caveat, sizeof status->caveat, fault);
    if (self->armed)
        self->memory = os_memory_open(status->target.pid);
    return self->armed != NULL;
}

static void deliver(struct tracer *self, struct pt_snapshot *snapshot,
                    const struct listed_thread *thread, const struct file_view *memory)
{
    struct pt_snapshot_header *header = &snapshot->header;
    header->pid = thread->pid;
    header->tid = thread->tid;
    text_copy(header->process, sizeof header->process, thread->process);
    text_copy(header->thread, sizeof header->thread, thread->thread);
    publish(self, TRACER_READING);
    snapshot->serial = ++self->taken_count;
    bool awaits_downloads = code_loader_load(&self->loader, snapshot, memory);
    if (awaits_downloads && self->settings.is_interactive)
        revisions_keep(&self->revisions, snapshot);
    /* A trigger's goes at once, since the next may follow. A recording can be named later. */
    if (awaits_downloads && !self->settings.is_interactive && !self->is_answering)
        *ARRAY_PUSH(&self->held) = snapshot;
    else
        self->host.snapshots.take(self->host.snapshots.context, snapshot);
}

static struct pt_snapshot *begin_snapshot(struct tracer *self)
{
    struct pt_snapshot *snapshot = pt_snapshot_create();
    pt_describe_this_cpu(&snapshot->header);
    snapshot->header.time_ns = self->host.now_ns(self->host.context);
    snapshot->header.filter = self->target.filter;
    return snapshot;
}

static bool read_ring(struct tracer *self, struct fault *fault)
{
    struct pt_snapshot *snapshot = begin_snapshot(self);
    if (!os_pt_read(self->armed, snapshot, fault)) {
        pt_snapshot_release(snapshot);
        return false;
    }
    note_modules(self);
    ARRAY_EACH (module, &self->modules->modules)
        pt_snapshot_add_module(snapshot, module);
    deliver(self, snapshot, &self->status.target, &self->memory);
    return true;
}

static bool step(struct tracer *self, bool is_held, struct fault *fault)
{
    disarm(self);
    if (!os_step)
        return fault_set(fault, "Single-stepping works only on Linux, on x86 processors.");
    if (self->status.mode == PT_MODE_KERNEL)
        return fault_set(
            fault, "Single-stepping sees only user code, and kernel code alone was asked for.");
    if (!make_request(self, fault))
        return false;
    uint64_t count = self->status.step_count ? self->status.step_count : DEFAULT_STEP_COUNT;
    struct stepping stepping = {
        self->target, count,       MAX(SHORTEST_STEP_LIMIT_NS, to_ns(count, STEP_ALLOWANCE_NS)),
        is_held,      on_progress, self};
    struct pt_snapshot *snapshot = begin_snapshot(self);
    struct file_view memory = os_memory_open(self->status.target.pid);
    publish(self, TRACER_STEPPING);
    bool stepped = os_step(&stepping, snapshot, fault);
    snapshot->header.origin = ORIGIN_STEPPED;
    note_modules(self);
    pt_take_contents_paths(snapshot, self->modules);
    if (self->status.mode == PT_MODE_BOTH)
        pt_snapshot_remark(snapshot, "Stepping sees no kernel code.");
    if (stepped)
        deliver(self, snapshot, &self->status.target, &memory);
    else
        pt_snapshot_release(snapshot);
    os_memory_close(&memory);
    return stepped;
}

static bool empty_snapshot_ring(struct tracer *self, struct fault *fault)
{
    struct pt_snapshot *taken[SNAPSHOT_RING_LIMIT];
    size_t count = snapshot_ring_take(self->snapshot_ring, taken);
    for (size_t i = 0; i < count; i++) {
        struct listed_thread thread = {.pid = taken[i]->header.pid, .tid = taken[i]->header.tid},
                             named = thread;
        struct file_view memory = os_memory_open(thread.pid);
        struct fault ended;
        pt_describe_this_cpu(&taken[i]->header);
        pt_add_live_modules(taken[i], thread.pid);
        if (self->status.mode != PT_MODE_USER && thread.pid != 0)
            pt_add_live_modules(taken[i], 0);
        deliver(self, taken[i], os_find_thread(&named, &ended) ? &named : &thread, &memory);
        os_memory_close(&memory);
    }
    return count > 0 ||
           fault_set(fault, "ETW has sent no snapshot%s: none of the events of --trace-on came.",
                     self->status.target.pid ? " of the target" : "");
}

static bool take_snapshot(struct tracer *self, struct fault *fault)
{
    if (self->snapshot_ring)
        return empty_snapshot_ring(self, fault);
    if (!self->status.target.pid)
        return fault_set(fault, "No thread has been chosen to trace.");
    if (self->status.step_count)
        return step(self, false, fault);
    return self->armed ? read_ring(self, fault) : arm(self, fault);
}

/* Keeps the target when neither id is given, or when they are its own. */
static bool choose_target(struct tracer *self, uint32_t pid, uint32_t tid, struct fault *fault)
{
    struct listed_thread thread = {.pid = pid, .tid = tid}, *target = &self->status.target;
    if ((!pid && !tid) || (self->armed && (tid ? tid == target->tid : pid == target->pid)))
        return true;
    if (!os_find_thread(&thread, fault))
        return false;
    disarm(self);
    *target = thread;
    if (self->snapshot_ring)
        snapshot_ring_follow(self->snapshot_ring, thread.pid, tid);
    return true;
}

void tracer_aim(struct tracer *tracer, uint32_t pid, uint32_t tid, bool is_held)
{
    struct fault fault = {0};
    bool steps = tracer->status.step_count > 0;
    probe(tracer);
    if (choose_target(tracer, pid, tid, &fault)) {
        if (steps && is_held)
            step(tracer, true, &fault);
        else if (steps || tracer->snapshot_ring)
            tracer->owes_snapshot = !steps || !tracer->settings.is_interactive;
        else
            tracer->owes_snapshot = arm(tracer, &fault);
    }
    if (is_held)
        os_release_command(pid);
    complain(tracer, &fault);
    rest(tracer);
}

static void change_settings(struct tracer *self, const struct live_request *request,
                            struct fault *fault)
{
    if (request->kind == REQUEST_PT_SIZE)
        self->status.ring_bytes =
            (size_t)CLAMP(request->amount, SMALLEST_RING_BYTES, LARGEST_RING_BYTES);
    else
        self->status.mode = (enum pt_mode)(request->amount % PT_MODE_COUNT);
    if (self->armed)
        arm(self, fault);
}

void tracer_serve(struct tracer *tracer, const struct live_request *request)
{
    struct fault fault = {0};
    probe(tracer);
    if (request->kind == REQUEST_LIST_THREADS) {
        list_threads(tracer);
        return;
    }
    tracer->is_answering = true;
    if (request->kind == REQUEST_PT_SIZE || request->kind == REQUEST_PT_MODE)
        change_settings(tracer, request, &fault);
    else if (request->kind == REQUEST_PT_STOP)
        disarm(tracer);
    else if (choose_target(tracer, request->pid, request->tid, &fault))
        (void)(request->kind == REQUEST_PT_STEP ? step(tracer, false, &fault)
                                                : take_snapshot(tracer, &fault));
    tracer->is_answering = false;
    complain(tracer, &fault);
    tracer->status.answered_requests++;
    rest(tracer);
}

void tracer_refuse(struct tracer *tracer, const struct live_request *request,
                   const struct fault *cause)
{
    struct fault fault;
    fault_set(&fault, "waketop %s.", cause->text);
    complain(tracer, &fault);
    tracer->status.is_known = true;
    if (request->kind == REQUEST_FOLLOW_COMMAND && request->amount)
        os_release_command(request->pid);
    tracer->status.answered_requests +=
        request->kind != REQUEST_FOLLOW_COMMAND && request->kind != REQUEST_LIST_THREADS;
    rest(tracer);
}

void tracer_poll(struct tracer *tracer)
{
    const struct listed_thread *target = &tracer->status.target;
    struct fault fault = {0};
    if (!tracer->armed)
        return;
    if (os_pt_poll(tracer->armed)) {
        note_modules(tracer);
        return;
    }
    /* Where the ring outlives the thread, it holds how that ended. */
    if (!read_ring(tracer, &fault))
        fault_set(&fault, "Thread %" PRIu32 " of %s has ended, and its trace went with it.",
                  target->tid, target->process);
    complain(tracer, &fault);
    tracer->owes_snapshot = false;
    disarm(tracer);
    rest(tracer);
}

static void send_late(void *context, struct pt_snapshot *snapshot)
{
    struct tracer *self = context;
    self->host.snapshots.take(self->host.snapshots.context, snapshot);
    rest(self);
}

bool tracer_awaits_downloads(const struct tracer *tracer)
{
    return tracer->held.count > 0 || tracer->revisions.waiting.count > 0;
}

void tracer_follow_downloads(struct tracer *tracer, bool is_last)
{
    revisions_send(&tracer->revisions, &tracer->loader, 0,
                   (struct pt_snapshot_sink){send_late, tracer});
    if (tracer->held.count == 0 || !(is_last || symbols_await(tracer->symbols, true, 0)))
        return;
    ARRAY_EACH (snapshot, &tracer->held) {
        code_loader_complete(&tracer->loader, *snapshot);
        send_late(tracer, *snapshot);
    }
    ARRAY_FREE(&tracer->held);
}

void tracer_finish(struct tracer *tracer)
{
    struct fault fault = {0};
    tracer_poll(tracer);
    if (tracer->owes_snapshot &&
        (tracer->armed || tracer->snapshot_ring || tracer->status.step_count)) {
        take_snapshot(tracer, &fault);
        complain(tracer, &fault);
    }
    disarm(tracer);
    rest(tracer);
}

void tracer_close(struct tracer *tracer)
{
    ARRAY_EACH (snapshot, &tracer->held)
        pt_snapshot_release(*snapshot);
    ARRAY_FREE(&tracer->held);
    revisions_free(&tracer->revisions);
    disarm(tracer);
    code_loader_close(&tracer->loader);
}

void tracer_explain(const char *root, struct fault *verdict)
{
    if (os_pt_probe(root, verdict))
        fault_set(verdict, "available.");
    else if (os_step)
        fault_set(verdict, "%s " STEP_REMEDY, verdict->text);
}
