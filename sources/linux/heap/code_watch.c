#include "sources/linux/heap/code_watch.h"

#include "decode/support/text.h"
#include "sources/linux/clock.h"
#include "sources/linux/symbols/file_clock.h"

#include <linux/perf_event.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { FEW_CPUS = 32, RING_PAGES = 32, SMALL_RING_PAGES = 8 };
enum { HEADER_BYTES = 8, RECORD_LIMIT_BYTES = PATH_MAX + 128 };

/* The mapping alone keeps the event, so that many CPUs take no descriptors. It asks for no build
 * ids: those would have the kernel read a file's notes whenever any process maps code. */
static void *open_ring(int cpu, size_t mapped_bytes)
{
    struct perf_event_attr attributes = {.type = PERF_TYPE_SOFTWARE,
                                         .size = sizeof attributes,
                                         .config = PERF_COUNT_SW_DUMMY,
                                         .sample_type = PERF_SAMPLE_TIME,
                                         .sample_id_all = 1,
                                         .mmap = 1,
                                         .mmap2 = 1,
                                         .use_clockid = 1,
                                         .clockid = CLOCK_MONOTONIC};
    int file = (int)syscall(SYS_perf_event_open, &attributes, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);
    if (file < 0)
        return NULL;
    void *ring = mmap(NULL, mapped_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    return ring == MAP_FAILED ? NULL : ring;
}

void code_watch_open(struct code_watch *watch, uint32_t pid)
{
    long cpu_count = sysconf(_SC_NPROCESSORS_CONF);
    size_t pages = 1 + (cpu_count <= FEW_CPUS ? RING_PAGES : SMALL_RING_PAGES);
    *watch = (struct code_watch){.pid = pid, .mapped_bytes = pages * (size_t)sysconf(_SC_PAGESIZE)};
    watch->clock_offset_ns = clock_namespace_offset_ns();
    for (int cpu = 0; cpu < cpu_count; cpu++) {
        struct perf_event_mmap_page *ring = open_ring(cpu, watch->mapped_bytes);
        if (ring)
            *ARRAY_PUSH(&watch->rings) = ring;
    }
}

void code_watch_drain_ring(struct perf_event_mmap_page *control, struct bytes *records)
{
    const uint8_t *data = (const uint8_t *)control + control->data_offset;
    uint64_t head = __atomic_load_n(&control->data_head, __ATOMIC_ACQUIRE);
    size_t start = control->data_tail % control->data_size, filled = head - control->data_tail;
    size_t straight = MIN(filled, control->data_size - start);
    records->count = 0;
    bytes_put(records, data + start, straight);
    bytes_put(records, data, filled - straight);
    __atomic_store_n(&control->data_tail, head, __ATOMIC_RELEASE);
}

static void take_mapping(struct code_watch *watch, struct reader body)
{
    struct code_mapping mapping = {0};
    char path[PATH_MAX];
    if (read_u32(&body) != watch->pid)
        return;
    read_skip(&body, 4); /* the thread */
    mapping.range.from = read_u64(&body);
    mapping.range.to = mapping.range.from + read_u64(&body);
    mapping.file_offset = read_u64(&body);
    read_skip(&body, 8); /* the device */
    mapping.inode = read_u64(&body);
    read_skip(&body, 16); /* its generation, the rights and the flags */
    struct reader name = read_part(&body, body.left - MIN(body.left, 8));
    int64_t time_ns = to_ns(read_u64(&body), 1);
    text_read_string(&name, path, sizeof path);
    if (body.overrun)
        return;
    mapping.made_unix_ns =
        file_clock_ago_ns((int64_t)uv_hrtime() - watch->clock_offset_ns - time_ns);
    mapping.path = text_duplicate(path);
    size_t at = ARRAY_POSITION(&watch->mappings, time_ns + 1);
    *ARRAY_INSERT(&watch->mappings, at) = (struct watched_mapping){time_ns, mapping};
}

static void drop_taken(struct code_watch *watch)
{
    for (size_t i = 0; i < watch->taken_count; i++)
        free((char *)watch->mappings.items[i].mapping.path);
    if (watch->taken_count > 0)
        ARRAY_REMOVE(&watch->mappings, 0, watch->taken_count);
    watch->taken_count = 0;
}

/* The kernel tells of a loss only with its next record, so a ring is judged by how full it was. */
bool code_watch_read(struct code_watch *watch)
{
    bool is_whole = true;
    drop_taken(watch);
    ARRAY_EACH (ring, &watch->rings) {
        code_watch_drain_ring(*ring, &watch->records);
        is_whole &= watch->records.count + RECORD_LIMIT_BYTES < (*ring)->data_size;
        for (struct reader records = bytes_reader(&watch->records); records.left > 0;) {
            uint32_t type = read_u32(&records), size = read_u32(&records) >> 16;
            struct reader body = read_part(&records, size - MIN(size, HEADER_BYTES));
            if (type == PERF_RECORD_MMAP2)
                take_mapping(watch, body);
        }
    }
    return is_whole;
}

const struct code_mapping *code_watch_next(struct code_watch *watch, int64_t until_monotonic_ns)
{
    bool is_due = watch->taken_count < watch->mappings.count &&
                  watch->mappings.items[watch->taken_count].monotonic_ns <= until_monotonic_ns;
    return is_due ? &watch->mappings.items[watch->taken_count++].mapping : NULL;
}

void code_watch_close(struct code_watch *watch)
{
    watch->taken_count = watch->mappings.count;
    drop_taken(watch);
    ARRAY_EACH (ring, &watch->rings)
        munmap(*ring, watch->mapped_bytes);
    ARRAY_FREE(&watch->rings);
    ARRAY_FREE(&watch->mappings);
    ARRAY_FREE(&watch->records);
}
