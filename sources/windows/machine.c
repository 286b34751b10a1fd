/* The processors as Windows describes them. Nothing here needs rights. */
#include "sources/windows/machine.h"

#include "decode/etw/decoder.h"
#include "sources/windows/wide.h"

#include <stdio.h>
#include <winternl.h>

/* In ntdll since Windows 7, but in no header. */
NTSYSAPI NTSTATUS NTAPI NtQuerySystemInformationEx(SYSTEM_INFORMATION_CLASS kind, void *input,
                                                   ULONG input_size, void *out, ULONG size,
                                                   ULONG *used);

struct described_cpu {
    struct cpu_place place;
    uint16_t group;
    uint8_t number, efficiency_class, cache_level;
};

struct os_machine {
    ARRAY(struct described_cpu) cpus; /* by processor index, which runs through the groups */
    uint16_t slots[PROCESSOR_GROUP_LIMIT][PROCESSOR_GROUP_SIZE]; /* that index plus one */
    uint16_t group_count;
    struct process_listing processes;
};

static void number_cpus(struct os_machine *machine, const GROUP_RELATIONSHIP *groups)
{
    const PROCESSOR_GROUP_INFO *infos = groups->GroupInfo;
    machine->group_count = MIN(groups->ActiveGroupCount, PROCESSOR_GROUP_LIMIT);
    for (uint16_t group = 0; group < machine->group_count; group++) {
        for (uint8_t number = 0; number < PROCESSOR_GROUP_SIZE; number++) {
            if (!(infos[group].ActiveProcessorMask >> number & 1))
                continue;
            *ARRAY_PUSH(&machine->cpus) = (struct described_cpu){.group = group, .number = number};
            machine->slots[group][number] = (uint16_t)machine->cpus.count;
        }
    }
}

/* `id` counts the entries of this kind from one. */
static void place_cpu(struct described_cpu *cpu,
                      const SYSTEM_LOGICAL_PROCESSOR_INFORMATION_EX *entry, uint32_t id)
{
    if (entry->Relationship == RelationProcessorCore) {
        cpu->place.core = id;
        /* EfficiencyClass, which older headers still call reserved. */
        cpu->efficiency_class = ((const uint8_t *)&entry->Processor)[1];
    } else if (entry->Relationship == RelationProcessorPackage) {
        cpu->place.package = id;
    } else if (entry->Relationship == RelationNumaNode) {
        cpu->place.node = entry->NumaNode.NodeNumber + 1;
    } else if (entry->Cache.Level > cpu->cache_level) {
        cpu->cache_level = entry->Cache.Level;
        cpu->place.cache = id;
    }
}

static void place_cpus(struct os_machine *machine,
                       const SYSTEM_LOGICAL_PROCESSOR_INFORMATION_EX *entry, uint32_t id)
{
    /* Every kind ends in one or more group masks, and the entry's size says how many. */
    const GROUP_AFFINITY *mask =
        entry->Relationship == RelationNumaNode ? &entry->NumaNode.GroupMask
        : entry->Relationship == RelationCache  ? &entry->Cache.GroupMask
                                                : entry->Processor.GroupMask;
    for (; (const char *)(mask + 1) <= (const char *)entry + entry->Size; mask++) {
        for (unsigned number = 0;
             mask->Group < machine->group_count && number < PROCESSOR_GROUP_SIZE; number++) {
            unsigned slot = machine->slots[mask->Group][number];
            if (slot && mask->Mask >> number & 1)
                place_cpu(&machine->cpus.items[slot - 1], entry, id);
        }
    }
}

/* The entries count the caches of every level, and only the last level's are kept. */
static void renumber_caches(struct os_machine *machine, uint32_t entry_count)
{
    uint32_t *ids = array_allocate(entry_count + 1, sizeof *ids), count = 0;
    ARRAY_EACH (cpu, &machine->cpus) {
        if (cpu->place.cache && !ids[cpu->place.cache])
            ids[cpu->place.cache] = ++count;
        cpu->place.cache = ids[cpu->place.cache];
    }
    free(ids);
}

static void read_topology(struct os_machine *machine, const char *entries, size_t size)
{
    uint32_t counts[RelationGroup] = {0};
    for (int pass = 0; pass < 2; pass++) { /* the groups come last, and are needed first */
        for (size_t at = 0; at + 8 <= size;) {
            const SYSTEM_LOGICAL_PROCESSOR_INFORMATION_EX *entry = (const void *)(entries + at);
            if (entry->Size < 8 || entry->Size > size - at)
                break;
            if (pass == 0 && entry->Relationship == RelationGroup)
                number_cpus(machine, &entry->Group);
            else if (pass == 1 && (unsigned)entry->Relationship < RelationGroup)
                place_cpus(machine, entry, ++counts[entry->Relationship]);
            at += entry->Size;
        }
    }
    renumber_caches(machine, counts[RelationCache]);
}

struct os_machine *os_machine_open(const char *root, struct fault *fault)
{
    struct os_machine *machine = array_allocate(1, sizeof *machine);
    DWORD size = 0;
    (void)root;
    GetLogicalProcessorInformationEx(RelationAll, NULL, &size);
    void *entries = array_allocate(size, 1);
    if (GetLogicalProcessorInformationEx(RelationAll, entries, &size))
        read_topology(machine, entries, size);
    DWORD error = GetLastError();
    free(entries);
    if (machine->cpus.count > 0)
        return machine;
    fault_set(fault, "Windows would not list the processors (error %lu)", error);
    os_machine_close(machine);
    return NULL;
}

void os_machine_close(struct os_machine *machine)
{
    ARRAY_FREE(&machine->cpus);
    process_listing_free(&machine->processes);
    free(machine);
}

struct process_listing *machine_process_listing(struct os_machine *machine)
{
    return &machine->processes;
}

unsigned machine_package_count(const struct os_machine *machine)
{
    unsigned count = 0;
    ARRAY_EACH (cpu, &machine->cpus)
        count = MAX(count, cpu->place.package);
    return count;
}

void os_identify(struct event *capture)
{
    uv_utsname_t system;
    const char *build = uv_os_uname(&system) == 0 ? strrchr(system.release, '.') : NULL;
    capture->capture.system = SYSTEM_WINDOWS;
    capture->capture.os_build = build ? (uint32_t)strtoul(build + 1, NULL, 10) : 0;
}

static void describe_model(struct bytes *facts)
{
    wchar_t model[128];
    DWORD size = sizeof model;
    if (RegGetValueW(HKEY_LOCAL_MACHINE, L"HARDWARE\\DESCRIPTION\\System\\CentralProcessor\\0",
                     L"ProcessorNameString", RRF_RT_REG_SZ, NULL, model, &size) != ERROR_SUCCESS)
        return;
    for (size_t length = wcslen(model); length > 0 && model[length - 1] == ' '; length--)
        model[length - 1] = '\0';
    struct event fact = event_make(FACT_CPU_MODEL, 0, 0);
    char *text = wide_to_utf8(model);
    fact_put(facts, &fact, text);
    free(text);
}

void os_describe(struct os_machine *machine, struct bytes *facts)
{
    for (unsigned index = 0; index < machine->cpus.count; index++) {
        const struct described_cpu *cpu = &machine->cpus.items[index];
        struct event fact = event_make(FACT_CPU, index, 0);
        fact.place = cpu->place;
        fact_put(facts, &fact, NULL);
        fact = event_make(FACT_CPU_NUMBER, index, 0);
        fact.number.group = cpu->group;
        fact.number.number = cpu->number;
        fact_put(facts, &fact, NULL);
        fact = event_make(FACT_CPU_CLASS, index, 0);
        fact.cpu_class.rank = cpu->efficiency_class;
        fact_put(facts, &fact, NULL);
    }
    describe_model(facts);
}

bool os_read_cpu_times(struct os_machine *machine, struct cpu_times *times)
{
    times->count = 0;
    for (uint16_t group = 0; group < machine->group_count; group++) {
        SYSTEM_PROCESSOR_PERFORMANCE_INFORMATION totals[PROCESSOR_GROUP_SIZE];
        ULONG size = 0;
        /* The plain call answers for the calling thread's group alone. */
        NTSTATUS status =
            machine->group_count == 1
                ? NtQuerySystemInformation(SystemProcessorPerformanceInformation, totals,
                                           sizeof totals, &size)
                : NtQuerySystemInformationEx(SystemProcessorPerformanceInformation, &group,
                                             sizeof group, totals, sizeof totals, &size);
        if (status < 0)
            return false;
        for (size_t number = 0; number < MIN(size / sizeof *totals, PROCESSOR_GROUP_SIZE);
             number++) {
            unsigned slot = machine->slots[group][number];
            int64_t idle = totals[number].IdleTime.QuadPart; /* which kernel time includes */
            int64_t busy =
                totals[number].KernelTime.QuadPart + totals[number].UserTime.QuadPart - idle;
            if (slot)
                *ARRAY_PUSH(times) =
                    (struct cpu_time){slot - 1, idle * WINDOWS_UNIT_NS, busy * WINDOWS_UNIT_NS};
        }
    }
    return times->count > 0;
}

/* Windows documents no call that gives them by state. */
size_t os_read_state_counters(struct os_machine *machine, unsigned cpu,
                              struct state_counter counters[STATE_LIMIT])
{
    (void)machine;
    (void)cpu;
    (void)counters;
    return 0;
}

bool os_has_one_idle_state(const struct os_machine *machine)
{
    (void)machine;
    return false;
}
