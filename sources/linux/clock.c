/* libuv, the tracepoints and BPF all read CLOCK_MONOTONIC, which stands still while the machine
 * sleeps. CLOCK_BOOTTIME runs on, but the kernel does not offer it to tracepoints. */
#include "sources/linux/clock.h"

#include "sources/linux/power/hardware_sleep.h"
#include "sources/linux/sysfs.h"

#include <fcntl.h>
#include <sys/timerfd.h>
#include <time.h>
#include <unistd.h>

struct sleep_watch {
    struct collector_context *context;
    int64_t missed_ns; /* since boot, as far as it has been told */
    int timer;         /* negative if there is none; the next refresh then notices a sleep */
    uv_poll_t poll;
    bool has_hardware;
    struct hardware_sleep hardware;
};

int64_t os_slept_ns(void)
{
    return 0;
}

int64_t clock_namespace_offset_ns(void)
{
    char text[128], *rest; /* the clock's name, seconds and nanoseconds; CLOCK_MONOTONIC is first */
    if (!sysfs_text(AT_FDCWD, text, sizeof text, "/proc/self/timens_offsets"))
        return 0;
    int64_t offset_s = strtoll(text + strcspn(text, " "), &rest, 10);
    return offset_s * NS_PER_S + strtoll(rest, NULL, 10);
}

/* A delay between the two readings only makes the difference smaller, so the largest is right. */
int64_t clock_missed_since_boot_ns(void)
{
    int64_t missed_ns = INT64_MIN;
    for (int tries = 0; tries < 3; tries++) {
        struct timespec boot;
        clock_gettime(CLOCK_BOOTTIME, &boot);
        int64_t difference_ns = boot.tv_sec * NS_PER_S + boot.tv_nsec - (int64_t)uv_hrtime();
        missed_ns = MAX(missed_ns, difference_ns);
    }
    return missed_ns;
}

/* It never expires, but is cancelled when the time of day jumps, as it does on resuming. */
static void arm(const struct sleep_watch *self)
{
    struct itimerspec never = {.it_value.tv_sec = INT64_MAX / NS_PER_S};
    timerfd_settime(self->timer, TFD_TIMER_ABSTIME | TFD_TIMER_CANCEL_ON_SET, &never, NULL);
}

static void on_clock_set(uv_poll_t *poll, int status, int events)
{
    const struct sleep_watch *self = poll->data;
    (void)status;
    (void)events;
    arm(self);
    uv_async_send(self->context->doorbell);
}

static void *sleep_open(struct collector_context *context, struct fault *fault)
{
    struct sleep_watch *self = array_allocate(1, sizeof *self);
    (void)fault;
    self->context = context;
    self->has_hardware = context->settings->collect & COLLECT_POWER;
    if (self->has_hardware)
        hardware_sleep_open(&self->hardware, context->machine->root, &context->after);
    self->missed_ns = clock_missed_since_boot_ns();
    self->timer = timerfd_create(CLOCK_REALTIME, TFD_CLOEXEC | TFD_NONBLOCK);
    if (self->timer >= 0) {
        arm(self);
        uv_poll_init(context->loop, &self->poll, self->timer);
        self->poll.data = self;
        uv_poll_start(&self->poll, UV_READABLE, on_clock_set);
    }
    return self;
}

static int64_t sleep_take_missed_ns(void *state)
{
    struct sleep_watch *self = state;
    int64_t length_ns = clock_missed_since_boot_ns() - self->missed_ns;
    if (length_ns < SHORTEST_SLEEP_NS)
        return 0;
    self->missed_ns += length_ns;
    if (self->has_hardware)
        self->context->hardware_sleep_ns =
            1 + hardware_sleep_take_ns(&self->hardware, length_ns, &self->context->after);
    return length_ns;
}

static void on_closed(uv_handle_t *poll)
{
    free(poll->data);
}

static void sleep_close(void *state)
{
    struct sleep_watch *self = state;
    if (self->has_hardware)
        hardware_sleep_close(&self->hardware);
    if (self->timer < 0) {
        free(self);
        return;
    }
    uv_close((uv_handle_t *)&self->poll, on_closed);
    close(self->timer);
}

const struct collector sleep_collector = {
    .name = "sleep",
    .description = "suspensions, from the clock that runs through them",
    .collects = COLLECT_IDLE,
    .open = sleep_open,
    .close = sleep_close,
    .take_missed_ns = sleep_take_missed_ns,
};
