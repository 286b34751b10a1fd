/* A perf ring of the running kernel. */
#include "decode/hwp/registers.h"
#include "sources/linux/ring.h"
#include "sources/linux/sysfs.h"
#include "sources/linux/tracefs.h"
#include "tests/support/check.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

struct rig {
    struct perf_decoder decoder;
    struct batch batch;
    uv_loop_t loop;
    uv_async_t doorbell;
    struct ring *ring;
};

/* Traces the CPU that this thread is on, and keeps the thread there. */
static void rig_open(struct rig *rig, enum tracepoint traced, const char *filter, size_t ring_bytes)
{
    *rig = (struct rig){0};
    struct tracepoint_format *formats = rig->decoder.formats;
    int root = open("/", O_RDONLY), tracefs = tracefs_open(root);
    int error = tracefs < 0 ? tracefs : tracefs_read_format(tracefs, traced, &formats[traced]);
    if (!error)
        error = tracefs_read_format(tracefs, TRACEPOINT_FREQUENCY, &formats[TRACEPOINT_FREQUENCY]);
    close(tracefs);
    close(root);
    if (error == -EPERM || error == -EACCES || error == -ENOENT) {
        print_message("%s needs root, and a kernel that has it\n", tracepoint_name(traced)->event);
        skip();
    }
    assert_int_equal(error, 0);
    cpu_set_t here;
    unsigned cpu = (unsigned)sched_getcpu();
    CPU_ZERO(&here);
    CPU_SET(cpu, &here);
    sched_setaffinity(0, sizeof here, &here);
    uv_loop_init(&rig->loop);
    uv_async_init(&rig->loop, &rig->doorbell, NULL);
    rig->ring = ring_open(cpu, formats[TRACEPOINT_FREQUENCY].id, &rig->doorbell, &error);
    assert_int_equal(error, 0);
    assert_int_equal(ring_map(rig->ring, ring_bytes), 0);
    assert_int_equal(ring_join(rig->ring, formats[traced].id, filter, false), 0);
}

static void rig_drain(struct rig *rig)
{
    batch_clear(&rig->batch);
    ring_drain(rig->ring, &rig->decoder, &rig->batch, (struct batch_sink){0});
}

static void rig_close(struct rig *rig)
{
    ring_close(rig->ring);
    uv_close((uv_handle_t *)&rig->doorbell, NULL);
    uv_run(&rig->loop, UV_RUN_DEFAULT);
    uv_loop_close(&rig->loop);
    perf_decoder_free(&rig->decoder);
    batch_free(&rig->batch);
}

static void doze(int times)
{
    for (int i = 0; i < times; i++)
        usleep(200);
}

/* Of the writes that pass the filter, while this thread sets timers. */
static size_t count_writes(const char *filter, uint32_t address, size_t *others)
{
    static struct rig rig;
    size_t count = 0;
    rig_open(&rig, TRACEPOINT_MSR_WRITE, filter, MIB);
    doze(50);
    rig_drain(&rig);
    *others = 0;
    ARRAY_EACH (event, &rig.batch.events) {
        bool is_request = event->msr.address == MSR_HWP_REQUEST ||
                          event->msr.address == MSR_HWP_REQUEST_PACKAGE ||
                          event->msr.address == MSR_AMD_REQUEST;
        if (event->kind == EVENT_REGISTER && !is_request)
            ++*(event->msr.address == address && event->msr.value != 0 ? &count : others);
    }
    rig_close(&rig);
    return count;
}

TEST(the_kernel_applies_the_filter)
{
    enum { TSC_DEADLINE = 0x6e0 };
    const char *own = tracepoint_name(TRACEPOINT_MSR_WRITE)->filter;
    char widened[128], timer[32] = "";
    size_t others;
    sysfs_text(AT_FDCWD, timer, sizeof timer,
               "/sys/devices/system/clockevents/clockevent0/current_device");
    if (strcmp(timer, "lapic-deadline") != 0) {
        print_message("this machine's timer does not use the TSC deadline\n");
        skip();
    }
    assert_true(count_writes(NULL, TSC_DEADLINE, &others) > 0);
    assert_int_equal(count_writes(own, TSC_DEADLINE, &others), 0);
    assert_int_equal(others, 0);
    snprintf(widened, sizeof widened, "%s || (msr == 0x6e0 && val != 0)", own);
    assert_true(count_writes(widened, TSC_DEADLINE, &others) > 0);
    assert_int_equal(others, 0);
}

TEST(a_loss_counts_only_if_it_came_after_the_ring_was_emptied)
{
    enum { OVERFLOWING_SLEEPS = 1000 };
    static struct rig rig;
    prctl(PR_SET_NAME, "ring dozer");
    rig_open(&rig, TRACEPOINT_SWITCH, "prev_comm == \"ring dozer\"", 32 * KIB);
    doze(OVERFLOWING_SLEEPS);
    ring_empty(rig.ring);
    doze(10);
    rig_drain(&rig);
    assert_in_range(rig.decoder.records, 1, 100);
    assert_int_equal(rig.decoder.lost, 0);
    ARRAY_EACH (event, &rig.batch.events)
        assert_int_not_equal(event->kind, EVENT_LOSS);

    doze(OVERFLOWING_SLEEPS);
    rig_drain(&rig);
    assert_int_equal(rig.batch.events.items[rig.batch.events.count - 1].kind, EVENT_LOSS);
    assert_true(ring_owes_loss(rig.ring));
    doze(10);
    rig_drain(&rig);
    assert_false(ring_owes_loss(rig.ring));
    assert_true(rig.decoder.lost > 0);
    rig_close(&rig);
}

RUN_TESTS(T(the_kernel_applies_the_filter),
          T(a_loss_counts_only_if_it_came_after_the_ring_was_emptied))
