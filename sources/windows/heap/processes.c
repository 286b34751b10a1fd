/* Every process's private commit, from one system call that needs no rights. */
#include "decode/support/text.h"
#include "sources/heap/collectors.h"

#include <windows.h>
#include <winternl.h>

#define LENGTH_MISMATCH ((NTSTATUS)0xc0000004)
#define LISTING_LIMIT_BYTES (256 * MIB)

/* Shared commit would take a handle to each process. */
const bool os_tells_shared_memory = false;

struct os_processes {
    struct bytes listing;
};

struct os_processes *os_processes_open(struct os_machine *machine)
{
    (void)machine;
    return array_allocate(1, sizeof(struct os_processes));
}

static bool read_listing(struct bytes *listing)
{
    for (size_t wanted = 256 * KIB; wanted <= LISTING_LIMIT_BYTES; wanted = 2 * listing->capacity) {
        ULONG length = 0;
        ARRAY_RESERVE(listing, wanted);
        NTSTATUS status = NtQuerySystemInformation(SystemProcessInformation, listing->items,
                                                   (ULONG)listing->capacity, &length);
        listing->count = MIN(length, listing->capacity);
        if (status != LENGTH_MISMATCH)
            return status >= 0;
    }
    return false;
}

static int by_pid(const void *one, const void *other)
{
    return ORDER(((const struct process_memory *)one)->pid,
                 ((const struct process_memory *)other)->pid);
}

bool os_processes_scan(struct os_processes *self, struct process_memories *found)
{
    SYSTEM_PROCESS_INFORMATION entry;
    if (!read_listing(&self->listing))
        return false;
    for (size_t at = 0; at + sizeof entry <= self->listing.count; at += entry.NextEntryOffset) {
        memcpy(&entry, self->listing.items + at, sizeof entry);
        struct reader name = reader_of(entry.ImageName.Buffer, entry.ImageName.Length);
        struct process_memory process = {
            .pid = (uint32_t)(uintptr_t)entry.UniqueProcessId,
            .birth = (uint64_t)entry.CreateTime.QuadPart,
            .private_bytes = entry.VirtualMemoryCounters.PagefileUsage,
            .parent_pid = (uint32_t)(uintptr_t)entry.InheritedFromUniqueProcessId,
        };
        text_read_utf16(&name, process.name, sizeof process.name);
        if (process.pid != 0 && process.private_bytes > 0 && entry.NumberOfThreads > 0)
            *ARRAY_PUSH(found) = process;
        if (entry.NextEntryOffset == 0)
            break;
    }
    ARRAY_SORT(found, by_pid);
    return true;
}

void os_processes_close(struct os_processes *self)
{
    ARRAY_FREE(&self->listing);
    free(self);
}
