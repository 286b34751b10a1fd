/* Traces one thread. The driver traces whole processes, so all the others are paused. */
#include "sources/windows/pt/ipt.h"

#include "decode/pt/ipt.h"
#include "decode/support/id_map.h"
#include "decode/support/text.h"
#include "sources/pt/cpu.h"
#include "sources/pt/system.h"
#include "sources/windows/claims.h"
#include "sources/windows/privilege.h"
#include "sources/windows/pt/ipt_driver.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <tlhelp32.h>

/* Every thread has a ring, in memory that cannot be paged, and one read returns them all. */
#define ALL_RINGS_LIMIT_BYTES (512 * MIB)
#define READ_LIMIT_BYTES (2 * ALL_RINGS_LIMIT_BYTES)
#define PROCESS_RIGHTS (PROCESS_QUERY_INFORMATION | PROCESS_VM_READ)
enum { READ_TRIES = 4, RANGE_TRACES_INSIDE = 1 };

struct os_armed_thread {
    struct pt_target target;
    struct ipt_driver driver;
    HANDLE process, thread, claim;
    uint64_t options;
    bool is_guarded; /* the process may be traced by us, and `guarded` has the claim */
};

/* A copy, for the handlers that run when nothing else can. One thread is armed at a time. */
static struct os_armed_thread guarded;
static atomic_bool has_guarded;

bool os_pt_probe(const char *root, struct fault *fault)
{
    struct ipt_driver driver;
    (void)root;
    bool opened = ipt_driver_open(&driver, fault);
    ipt_driver_close(&driver);
    return opened;
}

static DWORD request_for_process(const struct os_armed_thread *self, enum ipt_request target,
                                 uint64_t argument)
{
    return ipt_driver_call(&self->driver, target,
                           (struct ipt_arguments){{(uintptr_t)self->process, argument}}, NULL);
}

static bool is_traced(const struct os_armed_thread *self)
{
    return request_for_process(self, IPT_QUERY_PROCESS, 0) == ERROR_SUCCESS;
}

/* False if it may still be traced. A stop also fails where nothing is left to stop. */
static bool stop(const struct os_armed_thread *self)
{
    DWORD error = request_for_process(self, IPT_STOP, 0);
    return !error || (error != ERROR_ACCESS_DENIED && !is_traced(self));
}

static void guard(struct os_armed_thread *self)
{
    if (self->is_guarded)
        return;
    self->is_guarded = true;
    guarded = *self;
    has_guarded = true;
}

void ipt_release_everything(void)
{
    if (atomic_exchange(&has_guarded, false))
        claim_drop(guarded.claim, stop(&guarded));
}

static bool stop_orphan(HANDLE process)
{
    struct os_armed_thread orphan = {.process = process};
    struct fault fault;
    bool has_stopped = ipt_driver_open(&orphan.driver, &fault) && stop(&orphan);
    ipt_driver_close(&orphan.driver);
    return has_stopped;
}

static const struct claim_kind tracing = {L"ipt", PROCESS_RIGHTS, stop_orphan};

void ipt_clear_orphans(void)
{
    claims_clear_orphans(&tracing);
}

static DWORD query_size(const struct os_armed_thread *self, uint64_t *size)
{
    uint64_t reply[3];
    DWORD error = ipt_driver_call(
        &self->driver, IPT_GET_SIZE,
        (struct ipt_arguments){{IPT_TRACE_VERSION, (uintptr_t)self->process}}, reply);
    *size = reply[1];
    return error;
}

/* Returns how many threads the process has. Pausing one twice does no harm. */
static size_t visit_threads(const struct os_armed_thread *self, bool pauses_others)
{
    HANDLE listing = CreateToolhelp32Snapshot(TH32CS_SNAPTHREAD, 0);
    THREADENTRY32 entry = {.dwSize = sizeof entry};
    size_t count = 0;
    if (listing == INVALID_HANDLE_VALUE)
        return 0;
    for (BOOL more = Thread32First(listing, &entry); more; more = Thread32Next(listing, &entry)) {
        if (entry.th32OwnerProcessID != self->target.thread.pid)
            continue;
        count++;
        HANDLE other = pauses_others && entry.th32ThreadID != self->target.thread.tid
                           ? OpenThread(THREAD_GET_CONTEXT, FALSE, entry.th32ThreadID)
                           : NULL;
        if (other) {
            ipt_driver_call(&self->driver, IPT_PAUSE_THREAD,
                            (struct ipt_arguments){{(uintptr_t)other}}, NULL);
            CloseHandle(other);
        }
    }
    CloseHandle(listing);
    return count;
}

static bool open_target(struct os_armed_thread *self, struct fault *fault)
{
    const struct listed_thread *thread = &self->target.thread;
    privilege_enable(L"SeDebugPrivilege"); /* for other users' processes, and the kernel */
    self->process = OpenProcess(PROCESS_RIGHTS, FALSE, thread->pid);
    self->thread =
        self->process ? OpenThread(THREAD_GET_CONTEXT | SYNCHRONIZE, FALSE, thread->tid) : NULL;
    if (!self->thread && GetLastError() == ERROR_ACCESS_DENIED)
        return fault_set(
            fault,
            "No rights to open %s. Start waketop from an elevated console; a protected "
            "process stays closed even then.",
            thread->process);
    if (!self->thread)
        return fault_set(fault, "Thread %" PRIu32 " of %s has ended.", thread->tid,
                         thread->process);
    bool is_inherited;
    if (!(self->claim = claim_take(&tracing, self->process, &is_inherited)))
        return fault_set(fault, "Another waketop is tracing %s.", thread->process);
    if (is_inherited && !stop(self)) {
        guard(self);
        return fault_set(fault,
                         "The driver would not stop the tracing of %s that a killed waketop left.",
                         thread->process);
    }
    return !is_traced(self) ||
           fault_set(fault, "Another tool is tracing %s with Intel PT; stop that first.",
                     thread->process);
}

/* A ring that is too large is refused at the start, or only when its size is asked. */
static DWORD try_start(struct os_armed_thread *self, size_t ring_bytes)
{
    int mtc_period = pt_choose_mtc_period(pt_this_cpu_mtc_periods());
    uint64_t size;
    self->options =
        ipt_options_join((struct ipt_options){.pt_mode = 1,
                                              .time_mode = mtc_period >= 0,
                                              .mtc_period = (unsigned)MAX(mtc_period, 0),
                                              .ring_bytes = ring_bytes,
                                              .code_mode = self->target.mode});
    DWORD error = request_for_process(self, IPT_START, self->options);
    if (!error)
        guard(self);
    if (!error && (error = query_size(self, &size)))
        stop(self);
    return error;
}

static bool start(struct os_armed_thread *self, char *caveat, size_t size, struct fault *fault)
{
    size_t threads = visit_threads(self, false), ring_bytes = self->target.ring_bytes;
    DWORD error;
    while (ring_bytes > SMALLEST_RING_BYTES && threads * ring_bytes > ALL_RINGS_LIMIT_BYTES)
        ring_bytes /= 2;
    while ((error = try_start(self, ring_bytes)) && error != ERROR_ACCESS_DENIED &&
           ring_bytes > SMALLEST_RING_BYTES)
        ring_bytes /= 2;
    if (error && self->target.mode != PT_MODE_USER)
        return fault_set(
            fault,
            "The driver would not trace kernel code (error %lu). That needs an elevated "
            "console and a Windows later than 1809; --trace-on is another way to it.",
            error);
    if (error)
        return fault_set(
            fault, "The driver would not trace %s (error %lu).%s", self->target.thread.process,
            error, error == ERROR_ACCESS_DENIED ? " Start waketop from an elevated console." : "");
    text_copy(caveat, size,
              "Threads that start later are traced too, until the next refresh pauses them.");
    if (ring_bytes < self->target.ring_bytes)
        text_append(caveat, size, " The ring is only %zu KiB: each of %zu threads gets one.",
                    ring_bytes / KIB, threads);
    visit_threads(self, true);
    return true;
}

static bool set_filter(struct os_armed_thread *self, struct fault *fault)
{
    struct address_range range = self->target.filter;
    if (range.to == 0)
        return true;
    if (!ipt_driver_has_filters(&self->driver))
        return fault_set(
            fault, "Address filters need Windows 10 2004 or later. Leave out --trace-filter.");
    /* The second word is range 0, and its mode. */
    DWORD error = ipt_driver_call(
        &self->driver, IPT_SET_RANGE,
        (struct ipt_arguments){{(uintptr_t)self->thread, (uint64_t)RANGE_TRACES_INSIDE << 32,
                                range.from, range.to - 1}},
        NULL);
    return !error ||
           fault_set(fault,
                     "The driver refused the address filter (error %lu); not every processor "
                     "has them. Leave out --trace-filter.",
                     error);
}

struct os_armed_thread *os_pt_arm(const struct pt_target *target, char *caveat, size_t size,
                                  struct fault *fault)
{
    struct os_armed_thread *self = array_allocate(1, sizeof *self);
    self->target = *target;
    if (ipt_driver_open(&self->driver, fault) && open_target(self, fault) &&
        start(self, caveat, size, fault) && set_filter(self, fault))
        return self;
    caveat[0] = '\0';
    os_pt_disarm(self);
    return NULL;
}

bool os_pt_poll(struct os_armed_thread *armed)
{
    visit_threads(armed, true);
    return WaitForSingleObject(armed->thread, 0) == WAIT_TIMEOUT;
}

bool os_pt_read(struct os_armed_thread *armed, struct pt_snapshot *snapshot, struct fault *fault)
{
    struct bytes reply = {0};
    uint64_t size = 0;
    DWORD error = ERROR_RETRY;
    /* A thread that starts between the two requests spoils the second. */
    for (int tries = 0; error && tries < READ_TRIES && size <= READ_LIMIT_BYTES; tries++)
        if (!(error = query_size(armed, &size)))
            error = size <= READ_LIMIT_BYTES
                        ? ipt_driver_read(&armed->driver, armed->process, size, &reply)
                        : ERROR_MORE_DATA;
    enum ipt_reply found =
        error ? IPT_REPLY_UNUSABLE
              : ipt_read_reply(bytes_reader(&reply), armed->target.thread.tid, snapshot);
    ARRAY_FREE(&reply);
    snapshot->header.windows_options = armed->options;
    if (size > READ_LIMIT_BYTES)
        return fault_set(fault,
                         "The rings of all the process's threads now come to %" PRIu64
                         " MiB. Choose a smaller ring.",
                         size / MIB);
    if (error)
        return fault_set(
            fault,
            "The driver would not hand over the trace (error %lu). Another tool may have "
            "stopped it.",
            error);
    if (found == IPT_REPLY_LACKS_THREAD)
        return fault_set(fault, "The driver has no trace of thread %" PRIu32 "; it may have ended.",
                         armed->target.thread.tid);
    return found == IPT_REPLY_READ ||
           fault_set(fault, "The driver's trace is marked invalid, or is not "
                            "in the known layout. Please report this.");
}

void os_pt_disarm(struct os_armed_thread *armed)
{
    if (armed->is_guarded)
        ipt_release_everything();
    else
        claim_drop(armed->claim, true);
    if (armed->thread)
        CloseHandle(armed->thread);
    if (armed->process)
        CloseHandle(armed->process);
    ipt_driver_close(&armed->driver);
    free(armed);
}
