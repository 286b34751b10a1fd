#include "sources/linux/heap/probe_anchor.h"

#include "decode/support/bytes.h"
#include "sources/linux/heap/code_watch.h"
#include "sources/linux/procfs.h"

#include <dirent.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <poll.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { RING_PAGES = 8 };

static size_t mapped_bytes(void)
{
    return (1 + RING_PAGES) * (size_t)sysconf(_SC_PAGESIZE);
}

int probe_anchor_open(struct probe_anchor *anchor, uint32_t pid)
{
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof attributes,
        .config = PERF_COUNT_SW_DUMMY,
        .sample_type = PERF_SAMPLE_TIME,
        .sample_id_all = 1,
        .comm = 1,
        .comm_exec = 1,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
    };
    int64_t group = procfs_status_number(pid, "Tgid"); /* the id may be any thread's */
    pid = group > 0 ? (uint32_t)group : pid;
    *anchor = (struct probe_anchor){.pid = pid, .tid = procfs_living_thread(pid), .events = -1};
    anchor->memory = procfs_open_memory(pid, "pagemap");
    if (anchor->memory < 0 || anchor->tid == 0)
        return anchor->tid ? -errno : -ESRCH;
    anchor->events = (int)syscall(SYS_perf_event_open, &attributes, (pid_t)anchor->tid, -1, -1,
                                  PERF_FLAG_FD_CLOEXEC);
    if (anchor->events < 0)
        return -errno;
    void *ring = mmap(NULL, mapped_bytes(), PROT_READ | PROT_WRITE, MAP_SHARED, anchor->events, 0);
    if (ring == MAP_FAILED)
        return errno == EPERM ? -ENOBUFS : -errno;
    anchor->control = ring;
    return 0;
}

/* Zero unless the thread has begun a new program. */
static int64_t take_exec_time_ns(struct perf_event_mmap_page *control)
{
    struct bytes copy = {0};
    int64_t time_ns = 0;
    code_watch_drain_ring(control, &copy);
    for (struct reader records = bytes_reader(&copy); records.left > 0 && !time_ns;) {
        uint32_t type = read_u32(&records);
        unsigned flags = read_u16(&records), size = read_u16(&records);
        read_skip(&records, MAX(size, 16u) - 16);
        uint64_t stamp_ns = read_u64(&records);
        if (type == PERF_RECORD_COMM && flags & PERF_RECORD_MISC_COMM_EXEC)
            time_ns = to_ns(stamp_ns, 1);
    }
    ARRAY_FREE(&copy);
    return time_ns;
}

enum anchor_state probe_anchor_check(struct probe_anchor *anchor, int64_t *monotonic_ns)
{
    struct pollfd events = {anchor->events, 0, 0};
    bool has_ended = poll(&events, 1, 0) > 0 && events.revents & POLLHUP;
    int64_t exec_ns = take_exec_time_ns(anchor->control);
    if (exec_ns) {
        *monotonic_ns = MIN(*monotonic_ns, exec_ns);
        return ANCHOR_NEW_PROGRAM;
    }
    if (!has_ended)
        return ANCHOR_HOLDS;
    if (pread(anchor->memory, &(uint64_t){0}, sizeof(uint64_t), 0) > 0)
        return ANCHOR_THREAD_ENDED;
    return procfs_living_thread(anchor->pid) ? ANCHOR_NEW_PROGRAM : ANCHOR_PROCESS_ENDED;
}

struct overhead_period probe_anchor_times(const struct probe_anchor *anchor)
{
    struct overhead_period times = {0};
    struct timespec running;
    clockid_t clock;
    char path[32], text[80];
    if (clock_getcpuclockid((pid_t)anchor->pid, &clock) == 0 && clock_gettime(clock, &running) == 0)
        times.running_ns = running.tv_sec * NS_PER_S + running.tv_nsec;
    snprintf(path, sizeof path, "/proc/%u/task", (unsigned)anchor->pid);
    DIR *threads = opendir(path);
    for (const struct dirent *entry; threads && (entry = readdir(threads));) {
        uint32_t tid = (uint32_t)strtoul(entry->d_name, NULL, 10);
        if (tid && procfs_read(tid, "schedstat", text, sizeof text))
            times.waiting_ns += strtoll(text + strcspn(text, " "), NULL, 10);
    }
    if (threads)
        closedir(threads);
    return times;
}

void probe_anchor_close(struct probe_anchor *anchor)
{
    if (anchor->control)
        munmap(anchor->control, mapped_bytes());
    if (anchor->events >= 0)
        close(anchor->events);
    if (anchor->memory >= 0)
        close(anchor->memory);
}
