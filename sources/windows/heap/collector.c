/* Call stacks on Windows: one process's heap calls as they happen, and snapshots on request. */
#include "decode/heap/etw_heaps.h"
#include "sources/heap/collectors.h"
#include "sources/heap/tracing.h"
#include "sources/thread.h"
#include "sources/windows/etw/inbox.h"
#include "sources/windows/heap/code_set.h"
#include "sources/windows/heap/session.h"
#include "sources/windows/heap/stack_tracking.h"
#include "sources/windows/privilege.h"
#include "sources/windows/release.h"
#include "sources/windows/suspended.h"

#define SNAPSHOT_TIMEOUT_NS (20 * NS_PER_S)

enum { POSTED_LIMIT = 8 * 1024 * 1024, WORKER_TIMEOUT_MS = 3000 };

struct target {
    uint32_t pid;
    HANDLE process; /* it also keeps the pid from going to another */
    struct process_code *code;
};

/* A session, and how far it has delivered. */
struct feed {
    struct heap_session session;
    struct windows_heaps *heaps;
    struct arrivals arrivals; /* under the lock */
    bool is_awaited;          /* it holds the capture's watermark back */
};

struct windows_heaps {
    struct tracing tracing;
    struct feed calls, snapshots;
    int64_t delivered_ns;   /* by both; INT64_MAX while neither is awaited */
    uint64_t known_records; /* the idle collector's, at the last poll */
    struct target traced;
    ARRAY(struct target) snapshotted;
    HANDLE worker;               /* which makes a request for a snapshot */
    struct fault snapshot_fault; /* its result */
    uint32_t awaited_pid;
    int64_t requested_ns;

    SRWLOCK lock; /* over these, and the profiles */
    struct etw_heaps heaps;
    struct code_set code;        /* only the loop adds and removes */
    struct etw_decoder *decoder; /* made with the first session */
    struct batch unused;
    struct bytes misfits; /* the note about them, for the next poll */
    bool may_ring;
};

static int64_t now_ns(const struct windows_heaps *self)
{
    return collector_now_ns(self->tracing.context);
}

static void WINAPI receive(EVENT_RECORD *given)
{
    struct feed *feed = given->UserContext;
    struct windows_heaps *self = feed->heaps;
    struct etw_record record = inbox_convert(given);
    AcquireSRWLockExclusive(&self->lock);
    inbox_note_arrival(&feed->arrivals, &self->decoder->clock, &record);
    code_set_add_sighting(&self->code, &record);
    uint64_t undecoded = self->decoder->undecoded;
    bool is_dropped = record.provider == ETW_KERNEL && self->heaps.posted_count >= POSTED_LIMIT;
    if (!is_dropped)
        etw_decode(self->decoder, &record, &self->unused);
    if (is_dropped || record.provider == ETW_LOST || self->decoder->undecoded > undecoded)
        etw_heaps_note_loss(&self->heaps);
    if (undecoded == 0 && self->decoder->undecoded > 0)
        etw_note_misfits(self->decoder, &self->misfits);
    batch_clear(&self->unused);
    if (self->may_ring && self->heaps.posted_count > POSTED_LIMIT / 2) {
        self->may_ring = false;
        uv_async_send(self->tracing.context->doorbell);
    }
    ReleaseSRWLockExclusive(&self->lock);
}

static uint64_t count_arrivals(void *state)
{
    struct feed *feed = state;
    AcquireSRWLockExclusive(&feed->heaps->lock);
    uint64_t count = feed->arrivals.count;
    ReleaseSRWLockExclusive(&feed->heaps->lock);
    return count;
}

/* What is still awaited from before goes on holding the watermark. */
static void await(struct feed *feed, int64_t from_ns)
{
    struct windows_heaps *self = feed->heaps;
    AcquireSRWLockExclusive(&self->lock);
    if (!feed->is_awaited)
        arrivals_start(&feed->arrivals, self->tracing.context->after.count, from_ns);
    feed->is_awaited = true;
    ReleaseSRWLockExclusive(&self->lock);
}

static void prepare_decoder(struct windows_heaps *self)
{
    LARGE_INTEGER frequency, now;
    if (self->decoder)
        return;
    QueryPerformanceFrequency(&frequency);
    QueryPerformanceCounter(&now);
    double elapsed_ticks = (double)now_ns(self) * (double)frequency.QuadPart / NS_PER_S;
    self->decoder = array_allocate(1, sizeof *self->decoder);
    self->decoder->heaps = &self->heaps;
    self->decoder->clock = (struct etw_clock){(uint64_t)now.QuadPart - (uint64_t)elapsed_ticks,
                                              (uint64_t)frequency.QuadPart};
}

static bool has_ended(struct target target)
{
    return WaitForSingleObject(target.process, 0) == WAIT_OBJECT_0;
}

static bool open_target(struct target *target, uint32_t pid, struct fault *fault)
{
    if (pid == GetCurrentProcessId())
        return fault_set(fault, "that is this waketop, which would trace its own tracing.");
    *target = (struct target){pid, .process = privilege_open_process(SYNCHRONIZE, pid)};
    if (!target->process && GetLastError() == ERROR_ACCESS_DENIED)
        return fault_set(fault,
                         "Windows denies access to it. Start waketop from an elevated console "
                         "(Run as administrator); a protected process stays closed.");
    if (target->process && !has_ended(*target))
        return true;
    if (target->process)
        CloseHandle(target->process);
    return fault_set(fault, "there is no such process.");
}

static struct etw_heap *follow(struct windows_heaps *self, enum heap_method method,
                               struct target *target)
{
    AcquireSRWLockExclusive(&self->lock);
    struct etw_heap *heap =
        etw_heaps_follow(&self->heaps, method, target->pid, now_ns(self), INT64_MAX);
    struct heap_profile *profile = heap->ledger.profile;
    heap_profile_use_own_symbols(profile);
    target->code = process_code_open(self->tracing.symbols, target->pid, profile->symbol_pid);
    *ARRAY_PUSH(&self->code.codes) = target->code;
    heap->tagger = code_map_tagger(target->code->map);
    ReleaseSRWLockExclusive(&self->lock);
    return heap;
}

static void list_modules(struct windows_heaps *self, struct target target)
{
    process_code_list(target.code, now_ns(self), &self->tracing.notes);
}

/* The calls that are still on their way count; the heap is told for the last time after them. */
static void unfollow(struct windows_heaps *self, enum heap_method method, struct target target,
                     const char *doubt)
{
    int64_t time_ns = now_ns(self);
    AcquireSRWLockExclusive(&self->lock);
    struct etw_heap *heap = etw_heaps_find(&self->heaps, method, target.pid, time_ns);
    if (heap) {
        heap->until_ns = time_ns;
        heap->was_let_go = !has_ended(target);
    }
    if (heap && doubt)
        heap_profile_warn(heap->ledger.profile, "%s", doubt);
    ReleaseSRWLockExclusive(&self->lock);
    CloseHandle(target.process);
}

static void count_lost(struct windows_heaps *self, uint64_t lost)
{
    AcquireSRWLockExclusive(&self->lock);
    if (lost > 0)
        etw_heaps_note_loss(&self->heaps);
    ReleaseSRWLockExclusive(&self->lock);
}

static void release(struct windows_heaps *self, const char *doubt)
{
    uint64_t lost = 0;
    heap_session_stop(&self->calls.session, &lost);
    count_lost(self, lost);
    unfollow(self, HEAP_ETW, self->traced, doubt);
    self->traced = (struct target){0};
}

/* The process is followed first, so that its first calls find their ledger. */
static bool start_tracing(struct windows_heaps *self, uint32_t pid, struct fault *fault)
{
    struct target target = {0};
    if (self->traced.pid)
        return self->traced.pid == pid ||
               fault_set(fault,
                         "one heap is traced at a time, and now that of process %u. Stop that.",
                         (unsigned)self->traced.pid);
    if (!open_target(&target, pid, fault))
        return false;
    prepare_decoder(self);
    struct etw_heap *heap = follow(self, HEAP_ETW, &target);
    await(&self->calls, heap->from_ns);
    bool has_started =
        heap_session_start(&self->calls.session, pid, self->tracing.context->after.count, fault);

    AcquireSRWLockExclusive(&self->lock);
    if (has_started)
        heap->first_ns = heap->from_ns;
    else
        heap->until_ns = heap->from_ns;
    ReleaseSRWLockExclusive(&self->lock);
    if (!has_started) {
        CloseHandle(target.process);
        return false;
    }
    self->traced = target;
    list_modules(self, target);
    return true;
}

static void trace(struct windows_heaps *self, uint32_t pid)
{
    struct fault fault;
    if (!start_tracing(self, pid, &fault))
        tracing_refuse(&self->tracing, pid, fault.text);
}

static void launch_traced(struct windows_heaps *self, struct launch *launch)
{
    HANDLE thread = suspended_start(launch, self->tracing.context->loop);
    if (!thread)
        return;
    trace(self, (uint32_t)launch->child->pid);
    ResumeThread(thread);
    CloseHandle(thread);
}

static void request_snapshot(void *state)
{
    struct windows_heaps *self = state;
    struct fault fault = {0};
    if (stack_tracking_start(self->awaited_pid, &fault)) {
        ULONG error = heap_session_request_snapshot(&self->snapshots.session, self->awaited_pid);
        if (error)
            etw_explain_error(&fault, "EnableTraceEx2", error);
    }
    self->snapshot_fault = fault;
}

static bool start_snapshot(struct windows_heaps *self, uint32_t pid, struct fault *fault)
{
    struct target target = {0};
    if (self->worker)
        return fault_set(fault, "the last request is still under way.");
    for (size_t i = 0; i < self->snapshotted.count; i++)
        if (self->snapshotted.items[i].pid == pid)
            target = self->snapshotted.items[i];
    prepare_decoder(self);
    if (!self->snapshots.session.is_running &&
        !heap_session_start(&self->snapshots.session, pid, self->tracing.context->after.count,
                            fault))
        return false;
    if (!target.pid) {
        if (!open_target(&target, pid, fault))
            return false;
        follow(self, HEAP_SNAPSHOTS, &target);
        *ARRAY_PUSH(&self->snapshotted) = target;
    }
    list_modules(self, target);
    self->awaited_pid = pid;
    self->requested_ns = now_ns(self);
    await(&self->snapshots, self->requested_ns);
    if (thread_start(&self->worker, request_snapshot, self, "request it", fault))
        return true;
    self->worker = NULL;
    self->requested_ns = 0;
    return fault_set(fault, "%s.", fault->text);
}

static void refuse_snapshot(struct windows_heaps *self, uint32_t pid, const char *cause)
{
    fact_put_note(&self->tracing.notes, NOTE_HEAP, "No heap snapshot of process %u: %s",
                  (unsigned)pid, cause);
}

/* Whether the awaited snapshot has come to its end, whole or not. */
static bool has_answer(struct windows_heaps *self)
{
    AcquireSRWLockExclusive(&self->lock);
    const struct etw_heap *heap =
        etw_heaps_find(&self->heaps, HEAP_SNAPSHOTS, self->awaited_pid, self->requested_ns);
    bool has_come = heap && heap->answered_ns >= self->requested_ns;
    ReleaseSRWLockExclusive(&self->lock);
    return has_come;
}

static void check_snapshots(struct windows_heaps *self)
{
    if (self->worker && WaitForSingleObject(self->worker, 0) == WAIT_OBJECT_0) {
        CloseHandle(self->worker);
        self->worker = NULL;
        if (fault_is_set(&self->snapshot_fault)) {
            refuse_snapshot(self, self->awaited_pid, self->snapshot_fault.text);
            self->requested_ns = 0;
        }
    }
    if (self->requested_ns && has_answer(self))
        self->requested_ns = 0;
    if (self->requested_ns && (!self->snapshots.is_awaited ||
                               self->delivered_ns > self->requested_ns + SNAPSHOT_TIMEOUT_NS)) {
        refuse_snapshot(self, self->awaited_pid,
                        "no whole one came. The process may be suspended or protected, or events "
                        "were lost.");
        self->requested_ns = 0;
    }
    for (size_t i = self->snapshotted.count; i-- > 0;) {
        if (!has_ended(self->snapshotted.items[i]))
            continue;
        unfollow(self, HEAP_SNAPSHOTS, self->snapshotted.items[i], NULL);
        ARRAY_REMOVE(&self->snapshotted, i, 1);
    }
    if (self->snapshots.session.is_running && !self->worker &&
        !heap_session_check(&self->snapshots.session, NULL))
        heap_session_stop(&self->snapshots.session, NULL); /* the next request starts it again */
}

static void check_calls(struct windows_heaps *self)
{
    uint64_t lost = 0;
    bool runs = !self->calls.session.is_running || heap_session_check(&self->calls.session, &lost);
    count_lost(self, lost);
    if (has_ended(self->traced))
        release(self, NULL);
    else if (!runs)
        release(self, release_was_done() ? NULL : "Another program stopped the heap session.");
    else /* for the loads whose records were refused or lost */
        list_modules(self, self->traced);
    if (self->traced.pid && self->traced.code->has_late_runtime) {
        self->traced.code->has_late_runtime = false;
        heap_session_ask_for_methods(&self->calls.session, self->traced.pid);
    }
}

/* Returns the feed's watermark. It is given up only while the idle collector still delivers, since
 * otherwise the whole capture waits. */
static int64_t receive_feed(struct windows_heaps *self, struct feed *feed, bool *is_stalled)
{
    const struct consumer *consumer = &feed->session.consumer;
    feed->is_awaited &= consumer->is_open && !consumer->has_ended;
    if (!feed->is_awaited)
        return INT64_MAX;
    heartbeat_send(&feed->session.heartbeat, now_ns(self));
    AcquireSRWLockExclusive(&self->lock);
    int64_t watermark_ns = arrivals_watermark_ns(&feed->arrivals);
    *is_stalled =
        arrivals_waited_ns(&feed->arrivals, now_ns(self),
                           self->tracing.context->records != self->known_records) >= STALL_NS;
    ReleaseSRWLockExclusive(&self->lock);
    feed->is_awaited = !*is_stalled;
    if (*is_stalled)
        consumer_cancel(&feed->session.consumer);
    return watermark_ns;
}

static int64_t heaps_receive(void *state)
{
    struct windows_heaps *self = state;
    bool calls_are_stalled = false;
    self->snapshots.is_awaited &= self->requested_ns != 0;
    int64_t calls_ns = receive_feed(self, &self->calls, &calls_are_stalled);
    int64_t snapshots_ns = receive_feed(self, &self->snapshots, &(bool){0});
    self->known_records = self->tracing.context->records;
    if (calls_are_stalled && self->traced.pid)
        release(self, "The heap session stopped delivering, so its last calls are missing.");
    else if (calls_are_stalled)
        count_lost(self, 1);
    int64_t listings_ns = code_set_receive_listings(&self->code, now_ns(self));
    return self->delivered_ns = MIN(MIN(calls_ns, snapshots_ns), listings_ns);
}

/* Calls take memory until they are told, so that does not wait for the other collectors. */
static int64_t tellable_ns(const struct windows_heaps *self)
{
    const struct collector_context *context = self->tracing.context;
    int64_t end_ns = context->settings->duration_ns ? context->settings->duration_ns : INT64_MAX;
    int64_t time_ns = now_ns(self);
    return MIN(MIN(self->delivered_ns, time_ns), end_ns - 1);
}

static void heaps_poll(void *state, struct batch *out)
{
    struct windows_heaps *self = state;
    const struct collector_context *context = self->tracing.context;
    if (self->traced.pid && context->refreshed)
        check_calls(self);
    tracing_begin_poll(&self->tracing, out);

    AcquireSRWLockExclusive(&self->lock);
    int64_t until_ns = tellable_ns(self);
    if (self->decoder)
        code_set_take_sightings(&self->code, &self->decoder->clock,
                                self->tracing.is_ending ? INT64_MAX : until_ns);
    if (self->tracing.is_ending) {
        ARRAY_EACH (heap, &self->heaps.heaps)
            if ((*heap)->until_ns < INT64_MAX && !(*heap)->was_let_go)
                (*heap)->until_ns = MIN((*heap)->until_ns, context->watermark_ns);
        etw_heaps_finish(&self->heaps, context->watermark_ns, out);
    } else {
        etw_heaps_emit(&self->heaps, until_ns, out);
        self->may_ring = self->heaps.posted_count <= POSTED_LIMIT / 2;
    }
    bytes_put(&out->facts, self->misfits.items, self->misfits.count);
    self->misfits.count = 0;
    ReleaseSRWLockExclusive(&self->lock);
    check_snapshots(self);
    tracing_end_poll(&self->tracing, out);
    AcquireSRWLockExclusive(&self->lock);
    code_set_close_unused(&self->code, &self->heaps);
    ReleaseSRWLockExclusive(&self->lock);
}

static void open_feed(struct windows_heaps *self, struct feed *feed, enum logger_kind kind)
{
    feed->heaps = self;
    feed->session.logger.kind = kind;
    feed->session.consumer =
        (struct consumer){.receive = receive, .context = feed, .on_wait = count_arrivals};
}

static void *heaps_open(struct collector_context *context, struct fault *fault)
{
    struct windows_heaps *self = array_allocate(1, sizeof *self);
    (void)fault;
    tracing_init(&self->tracing, context, context->symbols);
    self->heaps.profiles = &self->tracing.profiles;
    self->heaps.tick_ns = MIN(context->settings->interval_ns, NS_PER_S);
    open_feed(self, &self->calls, LOGGER_HEAP_CALLS);
    open_feed(self, &self->snapshots, LOGGER_HEAP_SNAPSHOTS);
    if (tracing_first_pid(&self->tracing))
        trace(self, tracing_first_pid(&self->tracing));
    return self;
}

static void heaps_serve(void *state, const struct live_request *request)
{
    struct windows_heaps *self = state;
    struct fault fault;
    tracing_serve(&self->tracing, request);
    if (request->kind == REQUEST_PREPARE_COMMAND &&
        self->tracing.context->settings->collect & COLLECT_HEAP)
        launch_traced(self, request->launch);
    else if (request->kind == REQUEST_TRACE_HEAP)
        trace(self, request->pid);
    else if (request->kind == REQUEST_RELEASE_HEAP && self->traced.pid &&
             request->pid == self->traced.pid)
        release(self, NULL);
    else if (request->kind == REQUEST_SNAPSHOT_HEAP && !start_snapshot(self, request->pid, &fault))
        refuse_snapshot(self, request->pid, fault.text);
}

/* Returns whether no other thread still uses the collector. */
static bool stop_sessions(struct windows_heaps *self)
{
    uint64_t lost = 0;
    bool workers_are_done =
        !self->worker || WaitForSingleObject(self->worker, WORKER_TIMEOUT_MS) == WAIT_OBJECT_0;
    workers_are_done &= code_set_await_listings(&self->code, WORKER_TIMEOUT_MS);
    AcquireSRWLockExclusive(&self->lock);
    self->may_ring = false;
    ReleaseSRWLockExclusive(&self->lock);
    heap_session_stop(&self->calls.session, &lost);
    heap_session_stop(&self->snapshots.session, NULL);
    count_lost(self, lost);
    stack_tracking_undo();
    bool calls_are_done = heap_session_drain(&self->calls.session);
    count_lost(self, !calls_are_done);
    return heap_session_drain(&self->snapshots.session) && calls_are_done && workers_are_done;
}

static void heaps_stop(void *state)
{
    struct windows_heaps *self = state;
    self->tracing.is_ending = true;
    stop_sessions(self);
}

static void heaps_close(void *state)
{
    struct windows_heaps *self = state;
    if (!stop_sessions(self))
        return; /* its memory stays until the process ends */
    if (self->worker)
        CloseHandle(self->worker);
    if (self->traced.pid)
        CloseHandle(self->traced.process);
    ARRAY_EACH (target, &self->snapshotted)
        CloseHandle(target->process);
    ARRAY_FREE(&self->snapshotted);
    code_set_free(&self->code);
    ARRAY_FREE(&self->misfits);
    arrivals_free(&self->calls.arrivals);
    arrivals_free(&self->snapshots.arrivals);
    etw_heaps_free(&self->heaps);
    tracing_free(&self->tracing);
    batch_free(&self->unused);
    free(self->decoder);
    free(self);
}

const struct collector heap_collector = {
    .name = "heap",
    .description = "call stacks of allocations, from a heap session or from snapshots",
    .collects = COLLECT_MEMORY | COLLECT_HEAP,
    .refusal_topic = NOTE_HEAP,
    .open = heaps_open,
    .receive = heaps_receive,
    .poll = heaps_poll,
    .close = heaps_close,
    .stop = heaps_stop,
    .serve = heaps_serve,
};
