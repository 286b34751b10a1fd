#include "sources/windows/heap/stack_tracking.h"

#include "sources/windows/claims.h"
#include "sources/windows/privilege.h"

#include <stdatomic.h>

enum { CLASS_STACK_TRACES = 5, TRACKING_ON = 1, TRACKING_OFF = 2, UNDO_TIMEOUT_MS = 2000 };

#define THREAD_MAKER_RIGHTS                                                                        \
    (PROCESS_CREATE_THREAD | PROCESS_QUERY_INFORMATION | PROCESS_VM_OPERATION | PROCESS_VM_READ |  \
     PROCESS_VM_WRITE | PROCESS_DUP_HANDLE | SYNCHRONIZE)

/* Neither is documented. The layouts are phnt's RTL_HEAP_STACK_CONTROL and RTL_HEAP_STACK_QUERY. */
struct stack_control {
    USHORT version, flags;
    HANDLE process;
};

struct stack_query {
    ULONG version;
    HANDLE process;
    LONG(NTAPI *take)(void *data, ULONG size, void *context);
    void *context;
    UCHAR level, flags;
};

typedef LONG NTAPI heap_setter(void *heap, int kind, void *data, SIZE_T size);
typedef LONG NTAPI heap_getter(void *heap, int kind, void *data, SIZE_T size, SIZE_T *written);

/* An open handle keeps the pid from going to another process. */
static _Atomic(HANDLE) tracked[TRACKED_LIMIT];
static HANDLE claims[TRACKED_LIMIT];

static void *find_in_ntdll(const char *name)
{
    return (void *)GetProcAddress(GetModuleHandleW(L"ntdll"), name);
}

static LONG set_tracking(HANDLE process, bool is_on)
{
    heap_setter *set = find_in_ntdll("RtlSetHeapInformation");
    struct stack_control control = {1, is_on ? TRACKING_ON : TRACKING_OFF, process};
    return set(NULL, CLASS_STACK_TRACES, &control, sizeof control);
}

static LONG NTAPI discard(void *data, ULONG size, void *context)
{
    (void)data, (void)size, (void)context;
    return 0;
}

static bool is_tracking(HANDLE process)
{
    heap_getter *get = find_in_ntdll("RtlQueryHeapInformation");
    struct stack_query query = {.version = 2, .process = process, .take = discard};
    return get(NULL, CLASS_STACK_TRACES, &query, sizeof query, NULL) >= 0 &&
           query.flags & TRACKING_ON;
}

static DWORD WINAPI turn_off(void *process)
{
    LONG status =
        WaitForSingleObject(process, 0) == WAIT_TIMEOUT ? set_tracking(process, false) : 0;
    CloseHandle(process);
    return status < 0;
}

/* On a thread, since the process may hang. The thread has a handle of its own. */
static HANDLE begin_undo(HANDLE process)
{
    HANDLE self = GetCurrentProcess(), copy;
    if (!DuplicateHandle(self, process, self, &copy, 0, FALSE, DUPLICATE_SAME_ACCESS))
        return NULL;
    HANDLE thread = CreateThread(NULL, 0, turn_off, copy, 0, NULL);
    if (!thread)
        CloseHandle(copy);
    return thread;
}

static bool finish_undo(HANDLE thread, ULONGLONG until_ms)
{
    ULONGLONG now_ms = GetTickCount64();
    DWORD status = STILL_ACTIVE;
    if (!thread)
        return false;
    WaitForSingleObject(thread, until_ms > now_ms ? (DWORD)(until_ms - now_ms) : 0);
    GetExitCodeThread(thread, &status);
    CloseHandle(thread);
    return status == 0;
}

static bool undo_orphan(HANDLE process)
{
    return finish_undo(begin_undo(process), GetTickCount64() + UNDO_TIMEOUT_MS);
}

static const struct claim_kind tracking = {L"stacks", THREAD_MAKER_RIGHTS, undo_orphan};

void stack_tracking_clear_orphans(void)
{
    claims_clear_orphans(&tracking);
}

bool stack_tracking_start(uint32_t pid, struct fault *fault)
{
    size_t slot = 0;
    for (; slot < TRACKED_LIMIT && tracked[slot]; slot++)
        if (GetProcessId(tracked[slot]) == pid)
            return true;
    if (slot == TRACKED_LIMIT)
        return fault_set(fault, "waketop takes snapshots of at most %d processes.", TRACKED_LIMIT);
    HANDLE process = privilege_open_process(THREAD_MAKER_RIGHTS, pid);
    if (!process)
        return fault_set(fault,
                         "Windows allows no thread to be started in it (error %lu). It may be "
                         "protected.",
                         GetLastError());
    bool was_on = is_tracking(process), is_inherited;
    HANDLE claim = claim_take(&tracking, process, &is_inherited);
    if (was_on && !is_inherited) { /* by another's wish, so it is not ours to undo */
        claim_drop(claim, true);
        CloseHandle(process);
        return true;
    }
    claims[slot] = claim;
    tracked[slot] = process; /* first, so that no moment is unguarded */
    LONG status = set_tracking(process, true);
    if (status >= 0 || was_on)
        return true;
    if (atomic_exchange(&tracked[slot], NULL)) {
        claim_drop(claim, true);
        CloseHandle(process);
    }
    return fault_set(fault,
                     "it would not start tracking stacks (status 0x%08lx). That takes a 64-bit "
                     "process on Windows 10 version 1703 or later.",
                     (unsigned long)status);
}

void stack_tracking_undo(void)
{
    struct {
        HANDLE thread, claim;
    } undoings[TRACKED_LIMIT];
    size_t count = 0;
    for (size_t slot = 0; slot < TRACKED_LIMIT; slot++) {
        HANDLE process = atomic_exchange(&tracked[slot], NULL);
        if (!process)
            continue;
        undoings[count].claim = claims[slot];
        undoings[count++].thread = begin_undo(process);
        CloseHandle(process);
    }
    ULONGLONG until_ms = GetTickCount64() + UNDO_TIMEOUT_MS;
    for (size_t i = 0; i < count; i++)
        claim_drop(undoings[i].claim, finish_undo(undoings[i].thread, until_ms));
}
