/* Heap events and heap snapshots. Whatever process the program traces does what process 42 does in
 * the trace. A snapshot is that of the trace whose instance is the number of the request. */
#include "decode/support/reader.h"
#include "tests/windows/standin/session.h"

enum { ACTOR_PID = 42, HOOK_STACK = 0x1820, CLASS_STACK_TRACES = 5 };

#define STATUS_BAD_PARAMETER ((LONG)0xc000000d)

static const GUID heap_ranges = {
    0xd781ca11, 0x61c0, 0x4387, {0xb8, 0x3d, 0xaf, 0x52, 0xd3, 0xd2, 0xdd, 0x6a}};
static const GUID heap_snapshots = {
    0x901d2afa, 0x4ff6, 0x46d7, {0x8d, 0x0e, 0x53, 0x64, 0x5e, 0x1a, 0x47, 0xf5}};

static bool walks_stacks(const struct session *session)
{
    unsigned wanted = 0;
    ARRAY_EACH (hook, &session->stack_hooks)
        wanted += *hook == 0x1021 || *hook == 0x1022;
    return wanted == 2;
}

static bool admits_heap_record(struct session *session, struct record *record)
{
    bool is_range = record->hook >= 0x0264 && record->hook <= 0x0268;
    if (!IsEqualGUID(&session->listing.guid, group_guid(0x10)) || session->pids.count == 0)
        return false;
    if (record->hook == HOOK_STACK) {
        if (!walks_stacks(session) || load_u32(record->payload + 8) != ACTOR_PID)
            return false;
        uint8_t *payload = array_duplicate(record->payload, record->size);
        memcpy(payload + 8, session->pids.items, sizeof(ULONG));
        record->payload = payload;
        return true;
    }
    bool is_actors = record->pid == ACTOR_PID;
    bool is_admitted = is_range ? session_provider(session, &heap_ranges) != NULL
                                : is_actors && record->hook >> 8 == 0x10;
    if (is_admitted && is_actors)
        record->pid = session->pids.items[0];
    return is_admitted;
}

GATE(admits_heap_record)

/* The setting is the file "tracking-PID" in the folder. */
static bool is_tracking(DWORD pid)
{
    return GetFileAttributesA(path_in_folder("tracking-%lu", pid).text) != INVALID_FILE_ATTRIBUTES;
}

static volatile bool is_frozen;

/* As when the process is suspended: the thread that is started in it never runs. */
static void freeze(const long *numbers)
{
    (void)numbers;
    is_frozen = true;
}

static LONG NTAPI set_heap_information(void *heap, int kind, const uint8_t *data, SIZE_T size)
{
    DWORD pid = size == 16 ? GetProcessId((HANDLE)(uintptr_t)load_u64(data + 8)) : 0;
    if (heap || kind != CLASS_STACK_TRACES || pid == 0 || load_u16(data) != 1)
        return (LONG)violation((ULONG)STATUS_BAD_PARAMETER, "RtlSetHeapInformation: not class 5's");
    /* One source has bit 0 decide, and another gives turning off a bit of its own. */
    if (load_u16(data + 2) != 1 && load_u16(data + 2) != 2)
        return (LONG)violation((ULONG)STATUS_BAD_PARAMETER, "tracking is neither on nor off");
    if (is_frozen)
        Sleep(INFINITE);
    LONG status = (LONG)injected_error("RtlSetHeapInformation");
    if (status)
        return status;
    struct path setting = path_in_folder("tracking-%lu", pid);
    load_u16(data + 2) & 1 ? create_text(setting.text, "") : DeleteFileA(setting.text);
    note("tracking %s", is_tracking(pid) ? "on" : "off");
    return 0;
}

static LONG NTAPI query_heap_information(void *heap, int kind, uint8_t *data, SIZE_T size,
                                         SIZE_T *written)
{
    DWORD pid = size == 40 ? GetProcessId((HANDLE)(uintptr_t)load_u64(data + 8)) : 0;
    (void)written;
    if (heap || kind != CLASS_STACK_TRACES || pid == 0 || load_u32(data) != 2 ||
        !load_u64(data + 16))
        return (LONG)violation((ULONG)STATUS_BAD_PARAMETER,
                               "RtlQueryHeapInformation: not class 5's");
    data[33] = is_tracking(pid);
    return 0;
}

/* A process that tracks no stacks writes nothing. */
void answer_snapshot_request(struct session *session, const struct provider *request)
{
    static uint32_t instance;
    if (!IsEqualGUID(&request->guid, &heap_snapshots))
        return;
    if (request->pids.count != 1)
        violation(0, "a snapshot was asked of every process");
    if (request->pids.count != 1 || !is_tracking(request->pids.items[0]))
        return;
    instance++;
    ARRAY_EACH (record, &trace.records) {
        if (!IsEqualGUID(&record->provider, &heap_snapshots) ||
            load_u32(record->payload) != instance)
            continue;
        struct record answer = *record;
        answer.pid = request->pids.items[0];
        session_log_now(session, &answer);
    }
}

static DWORD WINAPI resume_thread(HANDLE thread)
{
    DWORD suspensions = ResumeThread(thread);
    if (GetProcessIdOfThread(thread) != GetCurrentProcessId())
        note("resumed a process that was suspended %lu time", suspensions);
    return suspensions;
}

HOOKS({"RtlSetHeapInformation", set_heap_information, NULL},
      {"RtlQueryHeapInformation", query_heap_information, NULL},
      {"ResumeThread", resume_thread, NULL})
ORDERS({"freeze", freeze})
