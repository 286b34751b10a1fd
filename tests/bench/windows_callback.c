/* Feeds the real-time callback the records of one wake-up after another, and prints its records
 * per CPU-second, those of a callback that only locks and copies, and how often it allocated. */
#include "sources/windows/etw/inbox.h"

#include <stdio.h>

enum { CPU_COUNT = 8, WAKES_PER_TAKE = 8 * 1024, TICKS_PER_S = 10000000, PAYLOAD_WORDS = 3 };

static const GUID threads = {
    0x3d6fa8d1, 0xfe05, 0x11d0, {0x9d, 0xda, 0x00, 0xc0, 0x4f, 0xd7, 0xba, 0x7c}};
static const GUID perf_info = {
    0xce1dbfb4, 0x137e, 0x4da6, {0x87, 0xb0, 0x3f, 0x59, 0xaa, 0x10, 0x2c, 0xbc}};
static const GUID power = {
    0xe43445e0, 0x0903, 0x48c3, {0xb8, 0x78, 0xff, 0x0f, 0xcc, 0xeb, 0xdd, 0x04}};

static const struct step {
    const GUID *group;
    UCHAR opcode, size;
    bool is_span; /* its first word is the time of its start */
    uint64_t words[PAYLOAD_WORDS];
} wake_up[] = {
    {&power, 0x3a, 8, false, {1}},                         /* idle exit */
    {&perf_info, 0x43, 20, true, {0, 0xfffff80000001000}}, /* ISR */
    {&threads, 0x32, 8, false, {42}},                      /* a thread is readied */
    {&perf_info, 0x44, 16, true, {0, 0xfffff80000002000}}, /* DPC */
    {&threads, 0x24, 24, false, {42}},                     /* a switch to it */
    {&threads, 0x24, 24, false, {42ull << 32}},            /* and back */
    {&power, 0x39, 16, false, {1, 10000}},                 /* idle entry */
};

static uint64_t allocations;

/* The linker puts these in the place of the C library's. */
/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
void *__real_malloc(size_t size);
void *__real_calloc(size_t count, size_t size);
void *__real_realloc(void *block, size_t size);

void *__wrap_malloc(size_t size)
{
    allocations++;
    return __real_malloc(size);
}

void *__wrap_calloc(size_t count, size_t size)
{
    allocations++;
    return __real_calloc(count, size);
}

void *__wrap_realloc(void *block, size_t size)
{
    allocations++;
    return __real_realloc(block, size);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static void WINAPI only_copy(EVENT_RECORD *record)
{
    struct inbox *inbox = record->UserContext;
    AcquireSRWLockExclusive(&inbox->lock);
    bytes_put(&inbox->batch.facts, &record->EventHeader.TimeStamp, sizeof(LARGE_INTEGER));
    bytes_put(&inbox->batch.facts, record->UserData, record->UserDataLength);
    ReleaseSRWLockExclusive(&inbox->lock);
}

static double cpu_s(void)
{
    uv_rusage_t usage;
    uv_getrusage(&usage);
    return (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
           (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6;
}

static void send_wake_up(PEVENT_RECORD_CALLBACK callback, EVENT_RECORD *record)
{
    for (const struct step *step = wake_up; step < wake_up + COUNT_OF(wake_up); step++) {
        uint64_t *words = memcpy(record->UserData, step->words, sizeof step->words);
        if (step->is_span)
            words[0] = (uint64_t)record->EventHeader.TimeStamp.QuadPart;
        record->EventHeader.TimeStamp.QuadPart += 13;
        record->EventHeader.ProviderId = *step->group;
        record->EventHeader.EventDescriptor.Opcode = step->opcode;
        record->UserDataLength = step->size;
        callback(record);
    }
}

static double records_per_cpu_s(PEVENT_RECORD_CALLBACK callback, struct inbox *inbox,
                                struct batch *taken)
{
    uint64_t payload[PAYLOAD_WORDS], sent = 0;
    EVENT_RECORD record = {
        .EventHeader = {.Flags = EVENT_HEADER_FLAG_64_BIT_HEADER, .EventDescriptor.Version = 2},
        .UserData = payload,
        .UserContext = inbox};
    double start_s = cpu_s();
    while (cpu_s() < start_s + 2) {
        for (unsigned wake = 0; wake < WAKES_PER_TAKE; wake++) {
            record.BufferContext.ProcessorIndex = wake % CPU_COUNT;
            send_wake_up(callback, &record);
        }
        sent += WAKES_PER_TAKE * COUNT_OF(wake_up);
        batch_clear(taken);
        inbox_take(inbox, taken, 0);
    }
    return (double)sent / (cpu_s() - start_s);
}

int main(void)
{
    static struct inbox inbox;
    struct batch taken = {0};
    inbox_init(&inbox, CPU_COUNT, NULL);
    inbox.decoder.clock.ticks_per_s = TICKS_PER_S;
    inbox_take(&inbox, &taken, 0);
    uint64_t at_start = allocations;

    double copied = records_per_cpu_s(only_copy, &inbox, &taken);
    double decoded = records_per_cpu_s(inbox_receive, &inbox, &taken);
    if (at_start == 0 || taken.events.count != WAKES_PER_TAKE * COUNT_OF(wake_up)) {
        fputs("allocations are not counted, or not every record gave its event\n", stderr);
        return 1;
    }
    printf("%.0f %.0f %llu\n", decoded, copied, allocations - at_start);
    return 0;
}
