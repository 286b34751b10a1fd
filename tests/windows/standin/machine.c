/* The processors of the trace's machine: their layout, their time counters, and exit latency.
 *
 * STANDIN_GROUPS lists the groups' sizes, STANDIN_CLASSES each CPU's efficiency class, and
 * STANDIN_THREADS is the number of CPUs in a core. Each group is a node with a cache of its own,
 * and one package spans them all. With STANDIN_PACKAGES, each is also a package. */
#include "tests/windows/standin/trace.h"

#include <stdio.h>
#include <winternl.h>

enum { GROUP_LIMIT = 64, EXIT_LATENCY_LEVEL = 78 };

#define LENGTH_MISMATCH ((NTSTATUS)0xc0000004)
#define BAD_PARAMETER ((NTSTATUS)0xc000000d)
#define PRIVILEGE_NOT_HELD ((NTSTATUS)0xc0000061)

static unsigned group_size(unsigned group)
{
    if (setting("GROUPS"))
        return (unsigned)setting_number("GROUPS", group, 0);
    return (unsigned)CLAMP((int)trace.cpu_count - GROUP_LIMIT * (int)group, 0, GROUP_LIMIT);
}

static unsigned first_cpu_of(unsigned group)
{
    unsigned cpu = 0;
    while (group-- > 0)
        cpu += group_size(group);
    return cpu;
}

static KAFFINITY mask_of(unsigned first, unsigned count)
{
    return (count < GROUP_LIMIT ? ((KAFFINITY)1 << count) - 1 : ~(KAFFINITY)0) << first;
}

/* Entries are as long as their contents, not as the union. */
static SYSTEM_LOGICAL_PROCESSOR_INFORMATION_EX *
put_entry(struct bytes *out, LOGICAL_PROCESSOR_RELATIONSHIP kind, size_t body_size)
{
    size_t size = offsetof(SYSTEM_LOGICAL_PROCESSOR_INFORMATION_EX, Processor) + body_size;
    SYSTEM_LOGICAL_PROCESSOR_INFORMATION_EX *entry = memset(bytes_put_space(out, size), 0, size);
    entry->Relationship = kind;
    entry->Size = (DWORD)size;
    return entry;
}

static void put_cache(struct bytes *out, BYTE level, GROUP_AFFINITY cpus)
{
    put_entry(out, RelationCache, sizeof(CACHE_RELATIONSHIP))->Cache =
        (CACHE_RELATIONSHIP){.Level = level, .Type = CacheUnified, .GroupMask = cpus};
}

static void put_group_contents(struct bytes *out, WORD group)
{
    unsigned threads = (unsigned)setting_number("THREADS", 0, 1);
    GROUP_AFFINITY all = {.Mask = mask_of(0, group_size(group)), .Group = group};
    for (unsigned number = 0; number < group_size(group); number += threads) {
        GROUP_AFFINITY cpus = {.Mask = mask_of(number, threads), .Group = group};
        PROCESSOR_RELATIONSHIP *core =
            &put_entry(out, RelationProcessorCore, sizeof *core)->Processor;
        *core =
            (PROCESSOR_RELATIONSHIP){.Flags = threads > 1, .GroupCount = 1, .GroupMask = {cpus}};
        ((BYTE *)core)[1] = (BYTE)setting_number("CLASSES", first_cpu_of(group) + number, 0);
        put_cache(out, 2, cpus);
        if (number == 0)
            put_cache(out, 3, all);
    }
    put_entry(out, RelationNumaNode, sizeof(NUMA_NODE_RELATIONSHIP))->NumaNode =
        (NUMA_NODE_RELATIONSHIP){.NodeNumber = group, .GroupMask = all};
}

static void put_package(struct bytes *out, WORD group, WORD count)
{
    PROCESSOR_RELATIONSHIP *package =
        &put_entry(out, RelationProcessorPackage,
                   sizeof *package + (count - 1u) * sizeof(GROUP_AFFINITY))
             ->Processor;
    GROUP_AFFINITY *masks = package->GroupMask;
    package->GroupCount = count;
    for (WORD i = 0; i < count; i++, group++)
        masks[i] = (GROUP_AFFINITY){.Mask = mask_of(0, group_size(group)), .Group = group};
}

static void put_topology(struct bytes *out)
{
    WORD count = 1;
    while (group_size(count) > 0)
        count++;
    WORD package_size = setting("PACKAGES") ? 1 : count;
    for (WORD group = 0; group < count; group += package_size)
        put_package(out, group, package_size);
    for (WORD group = 0; group < count; group++)
        put_group_contents(out, group);

    GROUP_RELATIONSHIP *groups =
        &put_entry(out, RelationGroup, sizeof *groups + (count - 1u) * sizeof(PROCESSOR_GROUP_INFO))
             ->Group;
    PROCESSOR_GROUP_INFO *infos = groups->GroupInfo;
    groups->MaximumGroupCount = groups->ActiveGroupCount = count;
    for (WORD group = 0; group < count; group++)
        infos[group] = (PROCESSOR_GROUP_INFO){.MaximumProcessorCount = (BYTE)group_size(group),
                                              .ActiveProcessorCount = (BYTE)group_size(group),
                                              .ActiveProcessorMask = mask_of(0, group_size(group))};
}

static BOOL WINAPI get_topology(LOGICAL_PROCESSOR_RELATIONSHIP kind, void *out, DWORD *size)
{
    struct bytes entries = {0};
    put_topology(&entries);
    ULONG error = kind != RelationAll ? violation(ERROR_NOT_SUPPORTED, "topology of kind %d", kind)
                  : !out || *size < entries.count
                      ? ERROR_INSUFFICIENT_BUFFER
                      : injected_error("GetLogicalProcessorInformationEx");
    if (!error)
        memcpy(out, entries.items, entries.count);
    *size = (DWORD)entries.count;
    ARRAY_FREE(&entries);
    SetLastError(error);
    return !error;
}

struct account {
    uint64_t since_ticks, idle_ticks;
    bool is_idle, has_transitions;
};

/* Idle transitions tell the time of a CPU that has them, and context switches that of any other. */
static void account_for(struct account *account, const struct record *record)
{
    bool is_transition = record->hook == 0x1239 || record->hook == 0x123a;
    if (!is_transition && (record->hook != 0x0524 || account->has_transitions || record->size < 8))
        return;
    bool was_idle = is_transition ? record->hook == 0x123a : load_u32(record->payload + 4) == 0;
    account->idle_ticks += was_idle ? awake_ticks(record->ticks) - account->since_ticks : 0;
    account->is_idle = is_transition ? !was_idle : load_u32(record->payload) == 0;
    account->since_ticks = awake_ticks(record->ticks);
}

/* Before its first event a CPU is in the state which that event ends. */
static struct account *open_accounts(void)
{
    struct account *accounts = array_allocate(trace.cpu_count, sizeof *accounts);
    for (unsigned cpu = 0; cpu < trace.cpu_count; cpu++)
        accounts[cpu] = (struct account){.since_ticks = trace.first_ticks, .is_idle = true};
    for (size_t i = trace.records.count; i-- > 0;) {
        const struct record *record = &trace.records.items[i];
        struct account *account = &accounts[record->cpu];
        if (record->hook == 0x1239 || record->hook == 0x123a) {
            account->has_transitions = true;
            account->is_idle = record->hook == 0x123a;
        } else if (record->hook == 0x0524 && !account->has_transitions && record->size >= 8) {
            account->is_idle = load_u32(record->payload + 4) == 0;
        }
    }
    return accounts;
}

/* STANDIN_IDLE_PERCENT: the counters say this of every CPU, whatever the trace holds. */
static NTSTATUS read_counters(unsigned group, SYSTEM_PROCESSOR_PERFORMANCE_INFORMATION *out,
                              ULONG size, ULONG *used)
{
    static struct account *accounts;
    static size_t played;
    uint64_t now_ticks = clock_ticks();
    if (size == 0 || size % sizeof *out)
        return (NTSTATUS)violation(LENGTH_MISMATCH, "processor times into %lu bytes", size);
    if (!accounts)
        accounts = open_accounts();
    for (; played < trace.records.count && trace.records.items[played].ticks < now_ticks; played++)
        account_for(&accounts[trace.records.items[played].cpu], &trace.records.items[played]);

    unsigned count = MIN(group_size(group), size / sizeof *out);
    double unit = 1e7 / (double)trace.ticks_per_s;
    double total = (double)(awake_ticks(now_ticks) - trace.first_ticks) * unit;
    for (unsigned number = 0; number < count; number++) {
        const struct account *cpu = &accounts[first_cpu_of(group) + number];
        double idle = (double)(cpu->idle_ticks +
                               (cpu->is_idle ? awake_ticks(now_ticks) - cpu->since_ticks : 0));
        idle = setting("IDLE_PERCENT") ? total * (double)setting_number("IDLE_PERCENT", 0, 0) / 100
                                       : idle * unit;
        out[number] = (SYSTEM_PROCESSOR_PERFORMANCE_INFORMATION){
            .IdleTime.QuadPart = (LONGLONG)idle,
            .KernelTime.QuadPart = (LONGLONG)(idle + (total - idle) / 2),
            .UserTime.QuadPart = (LONGLONG)((total - idle) / 2)};
    }
    if (used)
        *used = count * sizeof *out;
    return (NTSTATUS)injected_error("ProcessorTimes");
}

static NTSTATUS(NTAPI *next_query)(int, void *, ULONG, ULONG *);
static NTSTATUS(NTAPI *next_query_with_input)(int, void *, ULONG, void *, ULONG, ULONG *);
static NTSTATUS(NTAPI *next_power_information)(int, void *, ULONG, void *, ULONG);

/* It answers for the calling thread's group alone. */
static NTSTATUS NTAPI query(int kind, void *out, ULONG size, ULONG *used)
{
    return kind == SystemProcessorPerformanceInformation ? read_counters(0, out, size, used)
                                                         : next_query(kind, out, size, used);
}

static NTSTATUS NTAPI query_with_input(int kind, void *input, ULONG input_size, void *out,
                                       ULONG size, ULONG *used)
{
    if (kind != SystemProcessorPerformanceInformation)
        return next_query_with_input(kind, input, input_size, out, size, used);
    if (!input || input_size != sizeof(USHORT) || group_size(load_u16(input)) == 0)
        return (NTSTATUS)violation(BAD_PARAMETER, "processor times of no group");
    return read_counters(load_u16(input), out, size, used);
}

/* The setting is the folder's file "exit-latency". Setting it again changes nothing. */
static NTSTATUS NTAPI power_information(int level, void *input, ULONG input_size, void *out,
                                        ULONG size)
{
    struct path path = path_in_folder("exit-latency");
    char percent[16];
    if (level != EXIT_LATENCY_LEVEL)
        return next_power_information(level, input, input_size, out, size);
    if (out || size || input_size != (input ? sizeof(ULONG) : 0) ||
        (input && load_u32(input) > 100))
        return (NTSTATUS)violation(BAD_PARAMETER, "exit latency takes one percentage, or nothing");
    if (!has_enabled(L"SeShutdownPrivilege"))
        return (NTSTATUS)violation(PRIVILEGE_NOT_HELD, "exit latency needs SeShutdownPrivilege");
    NTSTATUS status = (NTSTATUS)injected_error("NtPowerInformation");
    if (status)
        return status;
    snprintf(percent, sizeof percent, "%u", input ? (unsigned)load_u32(input) : 0);
    note("exit latency %s", percent);
    if (input)
        create_text(path.text, percent);
    else
        DeleteFileA(path.text);
    return 0;
}

HOOKS({"GetLogicalProcessorInformationEx", get_topology, NULL},
      {"NtQuerySystemInformation", query, &next_query},
      {"NtQuerySystemInformationEx", query_with_input, &next_query_with_input},
      {"NtPowerInformation", power_information, &next_power_information})
