#include "sources/linux/power/hardware_sleep.h"

#include "sources/linux/sysfs.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#define STATS "sys/power/suspend_stats/"
/* Intel's driver cuts its figure to 32 bits, whatever max_hw_sleep says. */
#define CUT_PERIOD_US (INT64_C(1) << 32)
/* The length of a suspension may come from a clock that counts whole seconds. */
#define LENGTH_ERROR_NS (2 * NS_PER_S)

/* Every other kind of suspension takes all CPUs but the first offline, and leaves the figures as
 * they were. The kernel's count of successes would not do: it grows after programs run again. */
static int open_witness(int root, const struct cpu_times *online)
{
    char path[96];
    if (online->count < 2)
        return -1;
    snprintf(path, sizeof path, CPU_FOLDER "/cpu%u/topology/core_id",
             (unsigned)online->items[online->count - 1].cpu);
    return openat(root, path, O_RDONLY | O_CLOEXEC);
}

void hardware_sleep_open(struct hardware_sleep *self, int root, const struct cpu_times *online)
{
    self->root = root;
    self->total_us = sysfs_number(root, STATS "total_hw_sleep");
    self->witness = self->total_us < 0 ? -1 : open_witness(root, online);
}

/* Whether the counter may have gone round once more. AMD's has no limit. */
static bool may_have_wrapped(int64_t slept_us, int64_t length_us, int64_t limit_us)
{
    bool may_be_cut = limit_us != INT64_MAX && slept_us < CUT_PERIOD_US;
    int64_t period_us = may_be_cut ? MIN(limit_us, CUT_PERIOD_US) : limit_us;
    return slept_us > 0 && length_us - slept_us >= period_us;
}

int64_t hardware_sleep_take_ns(struct hardware_sleep *self, int64_t length_ns,
                               const struct cpu_times *online)
{
    char digit;
    bool was_to_idle = self->witness >= 0 && pread(self->witness, &digit, 1, 0) == 1;
    int64_t before_us = self->total_us;
    hardware_sleep_close(self);
    hardware_sleep_open(self, self->root, online);
    if (!was_to_idle || self->total_us < before_us)
        return -1;

    int64_t slept_us = self->total_us - before_us;
    int64_t limit_us = sysfs_number(self->root, STATS "max_hw_sleep"); /* zero without a driver */
    bool is_stale = sysfs_number(self->root, STATS "last_hw_sleep") > slept_us;
    if (limit_us <= 0 || is_stale || slept_us > (length_ns + LENGTH_ERROR_NS) / NS_PER_US ||
        may_have_wrapped(slept_us, length_ns / NS_PER_US, limit_us))
        return -1;
    return MIN(slept_us * NS_PER_US, length_ns);
}

void hardware_sleep_close(struct hardware_sleep *self)
{
    if (self->witness >= 0)
        close(self->witness);
}
