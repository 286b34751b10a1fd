/* The intel_pt PMU in snapshot mode: an AUX ring that is mapped read-only, and so overwritten. */
#include "decode/support/text.h"
#include "sources/linux/sysfs.h"
#include "sources/pt/cpu.h"
#include "sources/pt/system.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define PMU "%s/sys/bus/event_source/devices/intel_pt/"
enum { PAGE_BYTES = 4096, CONTROL_BYTES = 2 * PAGE_BYTES };
enum { CONFIG_MTC = 1 << 9, CONFIG_TSC = 1 << 10, CONFIG_MTC_PERIOD_SHIFT = 14 };

struct os_armed_thread {
    struct pt_target target;
    int file, mtc_period;
    struct perf_event_mmap_page *control;
    uint8_t *ring;
};

static int64_t pmu_number(const char *root, const char *name)
{
    return sysfs_number(AT_FDCWD, PMU "%s", root ? root : "", name);
}

bool os_pt_probe(const char *root, struct fault *fault)
{
    return pmu_number(root, "type") >= 0 ||
           fault_set(fault,
                     "This machine has no Intel PT: it takes an Intel processor from 2015 on, "
                     "and most virtual machines hide it.");
}

/* Up to perf_event_paranoid 1, users may trace their own processes; at 2, only in user code. Above
 * that, the kernels of Debian (3) and Ubuntu (4) refuse all who lack CAP_SYS_ADMIN. */
static bool explain_rights(const struct pt_target *target, int error, struct fault *fault)
{
    int64_t level = sysfs_number(AT_FDCWD, "%s/proc/sys/kernel/perf_event_paranoid",
                                 target->root ? target->root : "");
    int highest_level = target->mode == PT_MODE_USER ? 2 : 1;
    const char *capability = level > 2 ? "CAP_SYS_ADMIN" : "CAP_PERFMON";
    size_t size = sizeof fault->text;
    fault_set(fault, "No rights to trace %s%s", target->thread.process,
              target->mode == PT_MODE_USER ? "" : " in the kernel");
    if (geteuid() == 0 || error == EPERM) /* the kernel's own checks give EACCES */
        text_append(fault->text, size,
                    ": a container or a security policy forbids it. Give the container %s, and "
                    "allow perf_event_open.",
                    capability);
    else if (level > highest_level)
        text_append(fault->text, size,
                    ", as kernel.perf_event_paranoid is %" PRId64 ": run waketop with sudo, or "
                    "give it %s. For your own processes, setting that to %d will do.",
                    level, capability, highest_level);
    else
        text_append(fault->text, size,
                    ", which is another user's or is protected: run waketop with sudo, or give it "
                    "CAP_SYS_PTRACE.");
    return false;
}

static bool explain_refusal(const struct pt_target *target, int error, struct fault *fault)
{
    if (error == EACCES || error == EPERM)
        return explain_rights(target, error, fault);
    if (error == ESRCH)
        return fault_set(fault, "Thread %" PRIu32 " has ended.", target->thread.tid);
    if (error == EBUSY)
        return fault_set(
            fault,
            "Intel PT is in use for that thread, or branch records are; end the other tool.");
    return fault_set(fault, "The kernel refused to start Intel PT (perf_event_open: %s).",
                     strerror(error));
}

static bool open_event(struct os_armed_thread *self, struct fault *fault)
{
    const struct pt_target *target = &self->target;
    char periods[32] = "";
    if (pmu_number(target->root, "caps/mtc") > 0)
        sysfs_text(AT_FDCWD, periods, sizeof periods, PMU "caps/mtc_periods",
                   target->root ? target->root : "");
    self->mtc_period = pt_choose_mtc_period((uint32_t)strtoul(periods, NULL, 16));
    struct perf_event_attr attributes = {
        .size = sizeof attributes,
        .type = (uint32_t)pmu_number(target->root, "type"),
        .config = CONFIG_TSC | (self->mtc_period < 0 ? 0
                                                     : CONFIG_MTC | (uint64_t)self->mtc_period
                                                                        << CONFIG_MTC_PERIOD_SHIFT),
        .disabled = 1,
        .exclude_user = target->mode == PT_MODE_KERNEL,
        .exclude_kernel = target->mode == PT_MODE_USER,
        .exclude_hv = 1,
    };
    self->file = (int)syscall(SYS_perf_event_open, &attributes, target->thread.tid, -1, -1,
                              PERF_FLAG_FD_CLOEXEC);
    return self->file >= 0 || explain_refusal(target, errno, fault);
}

static bool map_ring(struct os_armed_thread *self, struct fault *fault)
{
    self->control = mmap(NULL, CONTROL_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, self->file, 0);
    if (self->control != MAP_FAILED) {
        self->control->aux_offset = CONTROL_BYTES;
        self->control->aux_size = self->target.ring_bytes;
        self->ring =
            mmap(NULL, self->target.ring_bytes, PROT_READ, MAP_SHARED, self->file, CONTROL_BYTES);
    }
    return self->ring != MAP_FAILED ||
           fault_set(fault,
                     "The ring of %zu KiB could not be mapped (%s): choose a smaller one, "
                     "raise `ulimit -l`, or %s.",
                     self->target.ring_bytes / KIB, strerror(errno),
                     geteuid() == 0 ? "give waketop CAP_IPC_LOCK" : "run waketop with sudo");
}

/* The kernel wants user code as a part of a file: the first mapping of code within the range. */
static bool describe_filter(const struct pt_target *target, struct bytes *text)
{
    struct address_range range = target->filter;
    char path[32], *line = NULL;
    if (is_kernel_address(range.from)) {
        bytes_printf(text, "filter 0x%" PRIx64 "/0x%" PRIx64, range.from, range.to - range.from);
        return true;
    }
    snprintf(path, sizeof path, "/proc/%" PRIu32 "/maps", target->thread.pid);
    FILE *maps = fopen(path, "re");
    for (size_t capacity = 0; maps && text->count == 0 && getline(&line, &capacity, maps) > 0;) {
        char *next, *name = strchr(line, '/');
        uint64_t start = strtoull(line, &next, 16), end = strtoull(next + 1, &next, 16);
        uint64_t from = MAX(start, range.from), to = MIN(end, range.to);
        if (name && from < to && next[3] == 'x')
            bytes_printf(text, "filter 0x%" PRIx64 "/0x%" PRIx64 "@%.*s",
                         (uint64_t)strtoull(next + 6, NULL, 16) + from - start, to - from,
                         (int)strcspn(name, "\n"), name);
    }
    free(line);
    if (maps)
        fclose(maps);
    return text->count > 0;
}

static bool set_filter(struct os_armed_thread *self, struct fault *fault)
{
    struct bytes text = {0};
    if (self->target.filter.to == 0)
        return true;
    bool is_set = describe_filter(&self->target, &text) ||
                  fault_set(fault, "--trace-filter: no code of a file lies in that range.");
    if (is_set && ioctl(self->file, PERF_EVENT_IOC_SET_FILTER, text.items) != 0)
        is_set = fault_set(fault,
                           "The kernel refused `%s` (%s); not every processor has address filters. "
                           "Leave out --trace-filter.",
                           (const char *)text.items, strerror(errno));
    ARRAY_FREE(&text);
    return is_set;
}

/* Lockdown refuses to open the file, whatever its mode says. */
static bool can_read_kernel_code(void)
{
    int file = open("/proc/kcore", O_RDONLY | O_CLOEXEC);
    return file >= 0 && close(file) == 0;
}

struct os_armed_thread *os_pt_arm(const struct pt_target *target, char *caveat, size_t size,
                                  struct fault *fault)
{
    struct os_armed_thread *self = array_allocate(1, sizeof *self);
    *self = (struct os_armed_thread){*target, -1, -1, MAP_FAILED, MAP_FAILED};
    if (target->mode != PT_MODE_USER && !can_read_kernel_code())
        text_copy(caveat, size,
                  "The kernel's code cannot be read from /proc/kcore, so only its branch targets "
                  "will show.");
    if (open_event(self, fault) && map_ring(self, fault) && set_filter(self, fault) &&
        (ioctl(self->file, PERF_EVENT_IOC_ENABLE, 0) == 0 || explain_refusal(target, errno, fault)))
        return self;
    os_pt_disarm(self);
    return NULL;
}

bool os_pt_poll(struct os_armed_thread *armed)
{
    struct listed_thread thread = armed->target.thread;
    struct fault ended;
    return os_find_thread(&thread, &ended);
}

bool os_pt_read(struct os_armed_thread *armed, struct pt_snapshot *snapshot, struct fault *fault)
{
    const struct perf_event_mmap_page *control = armed->control;
    size_t size = armed->target.ring_bytes;
    /* The head is published only when the event stops. */
    if (ioctl(armed->file, PERF_EVENT_IOC_DISABLE, 0) != 0)
        return fault_set(fault, "Intel PT could not be paused for the snapshot: %s.",
                         strerror(errno));
    pt_snapshot_copy_ring(snapshot, armed->ring, size,
                          (size_t)(__atomic_load_n(&control->aux_head, __ATOMIC_ACQUIRE) % size));
    ioctl(armed->file, PERF_EVENT_IOC_ENABLE, 0);
    snapshot->header.mtc_period = (uint32_t)MAX(armed->mtc_period, 0);
    if (control->cap_user_time && control->time_mult && control->time_shift <= 32)
        snapshot->header.tsc_hz = ((uint64_t)NS_PER_S << control->time_shift) / control->time_mult;
    return true;
}

void os_pt_disarm(struct os_armed_thread *armed)
{
    if (armed->ring != MAP_FAILED)
        munmap(armed->ring, armed->target.ring_bytes);
    if (armed->control != MAP_FAILED)
        munmap(armed->control, CONTROL_BYTES);
    if (armed->file >= 0)
        close(armed->file);
    free(armed);
}
