#include "sources/linux/budget.h"

#include "decode/pt/tracer.h"
#include "sources/linux/sysfs.h"

#include <dirent.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#define SMALLEST_IDLE_RING_BYTES (8 * KIB)
/* For attaching to a heap, and for the control pages of Intel PT. */
#define SPARE_LOCKED_BYTES (48 * KIB)

/* For recordings, symbol files, traced heaps and the clients of a server. */
enum { FEWEST_SPARE_DESCRIPTORS = 16, MOST_SPARE_DESCRIPTORS = 256 };

static struct rlimit read_limit(int resource)
{
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
    getrlimit(resource, &limit);
    return limit;
}

uint64_t budget_descriptor_limit(void)
{
    return read_limit(RLIMIT_NOFILE).rlim_cur;
}

uint64_t budget_locked_memory_bytes(void)
{
    return read_limit(RLIMIT_MEMLOCK).rlim_cur;
}

size_t budget_count_present_cpus(int root, size_t online_count)
{
    struct cpu_set present;
    size_t count = 0;
    sysfs_cpu_list(root, CPU_FOLDER "/present", &present);
    for (unsigned cpu = 0; cpu < CPU_LIMIT; cpu++)
        count += present.has[cpu];
    return MAX(count, online_count);
}

static size_t count_open_descriptors(void)
{
    size_t count = 0;
    DIR *folder = opendir("/proc/self/fd");
    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        count += entry->d_name[0] != '.';
    if (folder)
        closedir(folder);
    return count;
}

uint64_t budget_limit_for_descriptors(size_t wanted)
{
    return count_open_descriptors() + wanted + MOST_SPARE_DESCRIPTORS;
}

size_t budget_grant_descriptors(size_t wanted)
{
    struct rlimit limit = read_limit(RLIMIT_NOFILE);
    if (limit.rlim_cur < budget_limit_for_descriptors(wanted)) {
        limit.rlim_cur = MIN(limit.rlim_cur + budget_limit_for_descriptors(wanted), limit.rlim_max);
        setrlimit(RLIMIT_NOFILE, &limit);
    }
    int64_t unused =
        (int64_t)MIN(budget_descriptor_limit(), INT32_MAX) - (int64_t)count_open_descriptors();
    int64_t spare = CLAMP(unused / 4, FEWEST_SPARE_DESCRIPTORS, MOST_SPARE_DESCRIPTORS);
    return (size_t)CLAMP(unused - spare, 0, (int64_t)wanted);
}

static size_t count_kept(const struct tracepoint_format *formats, enum tracepoint_group end,
                         bool with_optional)
{
    size_t count = 0;
    for (enum tracepoint each = 0; each < TRACEPOINT_COUNT; each++)
        count += formats[each].id && tracepoint_name(each)->group < end &&
                 (with_optional || !tracepoint_name(each)->is_optional);
    return count;
}

size_t budget_count_tracepoints(const struct tracepoint_format formats[TRACEPOINT_COUNT])
{
    return count_kept(formats, TRACEPOINT_GROUP_COUNT, true);
}

unsigned budget_shed_tracepoints(struct tracepoint_format formats[TRACEPOINT_COUNT], size_t limit)
{
    enum tracepoint_group end = TRACEPOINT_GROUP_COUNT;
    while (end > GROUP_IDLE + 1 && count_kept(formats, end, false) > limit)
        end--;
    bool keeps_optional = count_kept(formats, end, true) <= limit;
    unsigned shed = 0;
    for (enum tracepoint each = 0; each < TRACEPOINT_COUNT; each++) {
        const struct tracepoint_name *name = tracepoint_name(each);
        if (formats[each].id && name->group >= end)
            shed |= 1u << name->group;
        if (name->group >= end || (name->is_optional && !keeps_optional))
            formats[each].id = 0;
    }
    return shed;
}

size_t budget_spare_locked_bytes(const struct live_settings *settings)
{
    size_t pt_bytes = settings->pt.ring_bytes ? settings->pt.ring_bytes : DEFAULT_RING_BYTES;
    return SPARE_LOCKED_BYTES + (settings->collect & COLLECT_PT ? pt_bytes : 0);
}

/* Returns the limit to put back. */
static struct rlimit hold_back_locked_memory(size_t spare_bytes)
{
    struct rlimit limit = read_limit(RLIMIT_MEMLOCK);
    setrlimit(RLIMIT_MEMLOCK,
              &(struct rlimit){limit.rlim_cur - MIN(limit.rlim_cur, spare_bytes), limit.rlim_max});
    return limit;
}

void *budget_map(int file, size_t size_bytes, size_t spare_bytes)
{
    struct rlimit limit = hold_back_locked_memory(spare_bytes);
    void *memory = mmap(NULL, size_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    setrlimit(RLIMIT_MEMLOCK, &limit);
    return memory == MAP_FAILED ? NULL : memory;
}

static int map_all_or_none(struct ring *const *rings, size_t count, size_t size_bytes)
{
    int error = 0;
    for (size_t i = 0; i < count && !error; i++)
        error = rings[i] ? ring_map(rings[i], size_bytes) : 0;
    for (size_t i = 0; i < count && error; i++)
        if (rings[i])
            ring_unmap(rings[i]);
    return error;
}

/* The kernel first charges an allowance that all of the user's processes share, and does not tell
 * what is left of it. So only trying finds the budget. */
int budget_map_rings_evenly(struct ring *const *rings, size_t count, size_t *size_bytes,
                            size_t spare_bytes)
{
    struct rlimit limit = hold_back_locked_memory(spare_bytes);
    size_t smallest_bytes = MAX(SMALLEST_IDLE_RING_BYTES, (size_t)sysconf(_SC_PAGESIZE));
    while (*size_bytes > smallest_bytes && map_all_or_none(rings, count, *size_bytes) != 0)
        *size_bytes /= 2;
    setrlimit(RLIMIT_MEMLOCK, &limit);
    return *size_bytes > smallest_bytes ? 0 : map_all_or_none(rings, count, *size_bytes);
}
