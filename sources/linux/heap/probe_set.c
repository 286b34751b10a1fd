/* A probe is a BPF link where that can be had, and otherwise a perf event. Links all go in one
 * wait of the kernel's, where events take about a tenth of a second each, under a global lock. */
#include "sources/linux/heap/probe_set.h"

#include "sources/linux/sysfs.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <pthread.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { CLOSER_STACK_BYTES = 256 * 1024 };

/* Links came with Linux 6.6, but saw only one thread until the change that also made a negative
 * pid invalid. They cannot be tied to any thread but the main one. */
static bool can_link(const struct probe_order *order)
{
    int program = order->tid == order->pid ? probe_program_load_idle() : -1;
    if (program < 0)
        return false;
    bool sees_threads = probe_program_link(program, "/", 0, order->pid) == -EBADF &&
                        probe_program_link(program, "/", 0, UINT32_MAX) == -EINVAL;
    close(program);
    return sees_threads;
}

/* Never inherited: the kernel would read the path anew, in the process's own memory, and fail the
 * process's fork. */
static int open_event(int program, const struct probe_order *order)
{
    int64_t type = sysfs_number(AT_FDCWD, "/sys/bus/event_source/devices/uprobe/type");
    struct perf_event_attr attributes = {.type = (uint32_t)type,
                                         .size = sizeof attributes,
                                         .uprobe_path = (uintptr_t)order->path,
                                         .probe_offset = order->offset,
                                         .disabled = 1};
    if (type < 0)
        return -ENODEV;
    int file = (int)syscall(SYS_perf_event_open, &attributes, (pid_t)order->tid, -1, -1, 0);
    if (file >= 0 && ioctl(file, PERF_EVENT_IOC_SET_BPF, program) == 0)
        return file;
    int error = -errno;
    if (file >= 0)
        close(file);
    return error;
}

static int add_probe(struct probe_set *set, const struct probe_order *order)
{
    unsigned probe = (unsigned)set->orders.count;
    if (probe == PROBE_LIMIT)
        return -E2BIG;
    int program =
        probe_program_load(set->maps, probe, (enum probe_role)order->role, set->uses_links);
    if (program < 0)
        return program;
    set->files[probe] = set->uses_links
                            ? probe_program_link(program, order->path, order->offset, order->pid)
                            : open_event(program, order);
    close(program);
    if (set->files[probe] >= 0)
        *ARRAY_PUSH(&set->orders) = *order;
    return MIN(set->files[probe], 0);
}

int probe_set_add(struct probe_set *set, const struct probe_order *order)
{
    if (set->orders.count == 0)
        set->uses_links = can_link(order);
    return add_probe(set, order);
}

static void *close_link(void *link)
{
    close(*(int *)link);
    return NULL;
}

static void close_together(int *links, size_t count)
{
    pthread_t closers[PROBE_LIMIT];
    pthread_attr_t small;
    size_t started = 0;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, CLOSER_STACK_BYTES);
    for (size_t i = 0; i < count; i++) {
        if (pthread_create(&closers[started], &small, close_link, &links[i]) == 0)
            started++;
        else
            close(links[i]);
    }
    while (started > 0)
        pthread_join(closers[--started], NULL);
    pthread_attr_destroy(&small);
}

static bool has_forked(const struct probe_set *set)
{
    struct probe_counts counts = {0};
    probe_program_read_counts(set->maps, &counts);
    for (size_t i = 0; i < set->orders.count; i++)
        if (set->orders.items[i].role == ROLE_FORK && counts.hits[i] > 0)
            return true;
    return false;
}

/* A child inherits the breakpoints. It sheds an event's at the first hit, but traps at a link's for
 * life. So a process that forks changes to events; a call that both see counts once. */
bool probe_set_spare_children(struct probe_set *set)
{
    if (!set->uses_links || !has_forked(set))
        return true;
    struct probe_set links = *set;
    int error = 0;
    *set = (struct probe_set){0};
    memcpy(set->maps, links.maps, sizeof set->maps);
    for (size_t i = 0; i < links.orders.count && !error; i++)
        error = add_probe(set, &links.orders.items[i]);
    probe_set_close(&links);
    return !error;
}

static void close_busiest_first(struct probe_set *set)
{
    struct probe_counts before = {0}, now;
    for (size_t left = set->orders.count; left > 0; left--) {
        size_t busiest = 0;
        probe_program_read_counts(set->maps, &now);
        for (size_t i = 1; i < set->orders.count; i++)
            if (set->files[busiest] < 0 ||
                (set->files[i] >= 0 &&
                 now.hits[i] - before.hits[i] > now.hits[busiest] - before.hits[busiest]))
                busiest = i;
        close(set->files[busiest]);
        set->files[busiest] = -1;
        before = now;
    }
}

void probe_set_close(struct probe_set *set)
{
    if (set->uses_links)
        close_together(set->files, set->orders.count);
    else
        close_busiest_first(set);
    ARRAY_FREE(&set->orders);
}
