/* The tracer on Linux, above a strict stand-in for the intel_pt PMU. Its ring holds the trace of a
 * real child, which this test single-steps itself. */
#include "sources/pt/tracer.h"
#include "tests/support/check.h"
#include "tests/support/fake_machine.h"
#include "tests/support/traced_program.h"

#include "decode/support/text.h"

#include <dlfcn.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef __x86_64__

#define PMU "sys/bus/event_source/devices/intel_pt/"
enum { PMU_TYPE = 77, STEPS = 4000, RING_BYTES = 4096 };

static struct {
    struct perf_event_attr attributes;
    int file, open_error, filter_error;
    pid_t tid;
    bool is_enabled;
    char filter[512];
    const struct bytes *trace;
    size_t head; /* where the trace ends in the ring */
    uid_t user;
} pmu = {.file = -1, .user = 1000};

uid_t geteuid(void)
{
    return pmu.user;
}

/* As the C library's does, it takes six words however many were passed. */
__attribute__((no_sanitize("address"))) long syscall(long number, ...)
{
    long words[6];
    va_list arguments;
    va_start(arguments, number);
    for (size_t i = 0; i < COUNT_OF(words); i++)
        words[i] = va_arg(arguments, long);
    va_end(arguments);
    long (*real)(long, ...) = dlsym(RTLD_NEXT, "syscall");
    /* A software event only asks about lockdown. */
    if (number != SYS_perf_event_open ||
        ((struct perf_event_attr *)words[0])->type == PERF_TYPE_SOFTWARE)
        return real(number, words[0], words[1], words[2], words[3], words[4], words[5]);
    pmu.attributes = *(struct perf_event_attr *)words[0];
    pmu.tid = (pid_t)words[1];
    assert_int_equal(pmu.attributes.type, PMU_TYPE);
    assert_int_equal((int)words[2], -1);
    assert_false(pmu.attributes.inherit);
    if ((errno = pmu.open_error))
        return -1;
    pmu.file = memfd_create("ring", MFD_CLOEXEC);
    assert_int_equal(ftruncate(pmu.file, MIB), 0);
    return pmu.file;
}

/* As the kernel does, it publishes the head only when the event stops. */
static void fill_ring(void)
{
    struct perf_event_mmap_page control;
    assert_int_equal(pread(pmu.file, &control, sizeof control, 0), sizeof control);
    assert_int_equal(control.aux_size, RING_BYTES);
    for (size_t back = 1; pmu.trace && back <= MIN(pmu.trace->count, RING_BYTES); back++)
        assert_int_equal(
            pwrite(pmu.file, pmu.trace->items + pmu.trace->count - back, 1,
                   (off_t)(control.aux_offset + (pmu.head + RING_BYTES - back) % RING_BYTES)),
            1);
    control.aux_head = pmu.head;
    assert_int_equal(pwrite(pmu.file, &control, sizeof control, 0), sizeof control);
}

int ioctl(int file, unsigned long request, ...)
{
    va_list arguments;
    va_start(arguments, request);
    char *argument = va_arg(arguments, char *);
    va_end(arguments);
    if (file != pmu.file)
        return (int)syscall(SYS_ioctl, file, request, argument);
    if (request == PERF_EVENT_IOC_SET_FILTER) {
        text_copy(pmu.filter, sizeof pmu.filter, argument);
        return (errno = pmu.filter_error) ? -1 : 0;
    }
    assert_true(request == PERF_EVENT_IOC_ENABLE || request == PERF_EVENT_IOC_DISABLE);
    pmu.is_enabled = request == PERF_EVENT_IOC_ENABLE;
    if (!pmu.is_enabled)
        fill_ring();
    return 0;
}

static __attribute__((noinline, no_sanitize("address", "undefined"))) unsigned long
fibonacci(unsigned n)
{
    static unsigned long (*volatile by_pointer)(unsigned) = fibonacci;
    return n < 2 ? n : by_pointer(n - 1) * 3 + fibonacci(n - 2);
}

static pid_t child;
static struct addresses run;
static struct pt_snapshot *stepped; /* with the code, and the whole trace */
static struct fake_machine machine;
static struct tracer tracer;
static struct pt_snapshot *taken;

static void step_child(void)
{
    struct user_regs_struct registers;
    if ((child = fork()) == 0) {
        ptrace(PTRACE_TRACEME, 0, 0, 0);
        raise(SIGSTOP);
        _exit((int)fibonacci(40));
    }
    stepped = pt_snapshot_create();
    while (waitpid(child, NULL, 0) == child && ptrace(PTRACE_GETREGS, child, 0, &registers) == 0 &&
           run.count < 12 * STEPS) {
        *ARRAY_PUSH(&run) = registers.rip;
        for (uint64_t at = registers.rip; at <= registers.rip + 15; at += 15)
            pt_snapshot_add_code(stepped, at - at % CODE_PAGE_BYTES,
                                 (void *)(uintptr_t)(at - at % CODE_PAGE_BYTES), CODE_PAGE_BYTES);
        ptrace(PTRACE_SINGLESTEP, child, 0, 0);
    }
    encode_addresses(stepped, run, MIB, 256);
}

static void end_child(void)
{
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
}

static void ignore_status(void *context, const struct tracer_status *status,
                          const struct thread_list *threads)
{
    (void)context;
    (void)status;
    (void)threads;
}

static void keep(void *context, struct pt_snapshot *snapshot)
{
    (void)context;
    pt_snapshot_release(taken);
    taken = snapshot;
}

static bool never(void *context)
{
    return context != NULL;
}

static int64_t time_zero(void *context)
{
    return context != NULL;
}

/* Returns what the tracer has to say. */
static const char *aim(struct pt_settings settings)
{
    struct fault fault;
    static struct symbols *symbols;
    symbols = symbols ? symbols : symbols_open();
    tracer_close(&tracer);
    settings.ring_bytes = RING_BYTES;
    tracer = (struct tracer){{ignore_status, {keep, NULL}, never, time_zero, NULL},
                             settings,
                             machine.root,
                             .symbols = symbols};
    assert_true(tracer_open(&tracer, &fault));
    tracer_aim(&tracer, (uint32_t)child, 0, false);
    return tracer.status.message;
}

static void assert_ends_like_the_run(const struct pt_snapshot *snapshot, size_t at_least)
{
    struct addresses found = decoded_addresses(snapshot);
    assert_true(found.count >= at_least);
    assert_memory_equal(found.items, run.items + run.count - 1 - found.count,
                        found.count * sizeof *found.items);
    ARRAY_FREE(&found);
}

TEST(a_machine_without_the_pmu_says_so)
{
    step_child();
    fake_create(&machine);
    assert_contains(aim((struct pt_settings){0}), "no Intel PT");
    assert_contains(tracer.status.message, "--step N");
    fake_write(&machine, "77\n", PMU "type");
    fake_write(&machine, "1\n", PMU "caps/mtc");
    fake_write(&machine, "249\n", PMU "caps/mtc_periods");
}

TEST(a_real_program_decodes_from_a_ring_wrapped_at_any_offset)
{
    struct pt_snapshot *snapshot = pt_snapshot_hold(stepped);
    struct bytes whole = stepped->trace;
    enum { SMALL_RING = 700 };
    uint8_t ring[SMALL_RING];
    snapshot->trace = (struct bytes){0};
    for (size_t head = 0; head < SMALL_RING - 16; head++) {
        size_t size = SMALL_RING - head % 300; /* so that its oldest byte differs too */
        for (size_t back = 1; back <= size; back++)
            ring[(head % size + size - back) % size] = whole.items[whole.count - back];
        pt_snapshot_copy_ring(snapshot, ring, size, head % size);
        assert_ends_like_the_run(snapshot, 200);
    }
    ARRAY_FREE(&snapshot->trace);
    snapshot->trace = whole;
    pt_snapshot_release(snapshot);
}

TEST(a_snapshot_unwraps_the_ring_and_tracing_goes_on)
{
    assert_string_equal(aim((struct pt_settings){0}), "");
    assert_int_equal(pmu.tid, child);
    assert_int_equal(pmu.attributes.config, 1 << 10 | 1 << 9 | 3 << 14); /* tsc, mtc, mtc_period */
    assert_true(pmu.attributes.exclude_kernel && !pmu.attributes.exclude_user && pmu.is_enabled);
    assert_true(stepped->trace.count > RING_BYTES);
    pmu.trace = &stepped->trace;
    pmu.head = 1001;
    tracer_serve(&tracer, &(struct live_request){.kind = REQUEST_PT_SNAPSHOT});
    assert_true(pmu.is_enabled && taken->header.has_wrapped);
    assert_int_equal(taken->header.origin, ORIGIN_HARDWARE);
    assert_ends_like_the_run(taken, STEPS);
    assert_contains(pt_snapshot_name(taken, run.items[run.count - 2]).text, "fibonacci");
}

TEST(modes_and_filters_reach_the_kernel)
{
    assert_string_equal(aim((struct pt_settings){.mode = PT_MODE_KERNEL,
                                                 .filter = "range",
                                                 .filter_range = {UINT64_C(0xffffffff81000000),
                                                                  UINT64_C(0xffffffff81002000)}}),
                        "");
    assert_true(pmu.attributes.exclude_user && !pmu.attributes.exclude_kernel);
    assert_string_equal(pmu.filter, "filter 0xffffffff81000000/0x2000");

    /* The linker gives code the same offset in the file as in memory. */
    uintptr_t address = (uintptr_t)fibonacci;
    char expected[64];
    Dl_info program;
    dladdr((void *)address, &program);
    snprintf(expected, sizeof expected, "filter %#lx/0x10@/",
             (unsigned long)(address - (uintptr_t)program.dli_fbase));
    assert_string_equal(
        aim((struct pt_settings){.filter = "range", .filter_range = {address, address + 16}}), "");
    assert_contains(pmu.filter, expected);
    assert_string_equal(aim((struct pt_settings){.filter = "libc"}), "");
    assert_contains(pmu.filter, "/libc.so");
    assert_contains(aim((struct pt_settings){.filter = "libnone"}), "has not loaded libnone");
    pmu.filter_error = EOPNOTSUPP;
    assert_contains(aim((struct pt_settings){.filter = "libc"}), "Leave out --trace-filter");
}

static const char *refusal_at(const char *paranoid, enum pt_mode mode)
{
    fake_write(&machine, paranoid, "proc/sys/kernel/perf_event_paranoid");
    return aim((struct pt_settings){.mode = mode});
}

TEST(refusals_name_a_remedy)
{
    pmu.open_error = EACCES;
    assert_contains(refusal_at("-1", PT_MODE_KERNEL), "sudo, or give it CAP_SYS_PTRACE");
    assert_contains(refusal_at("1", PT_MODE_KERNEL), "another user's");
    assert_contains(refusal_at("2", PT_MODE_USER), "another user's");
    assert_contains(refusal_at("2", PT_MODE_KERNEL), "sudo, or give it CAP_PERFMON");
    assert_contains(refusal_at("2", PT_MODE_KERNEL), "setting that to 1");
    assert_contains(refusal_at("3", PT_MODE_USER),
                    "is 3: run waketop with sudo, or give it CAP_SYS_A");
    assert_contains(refusal_at("4", PT_MODE_USER), "CAP_SYS_ADMIN");
    assert_contains(refusal_at("4", PT_MODE_USER), "setting that to 2");
    pmu.user = 0;
    assert_contains(refusal_at("2", PT_MODE_USER), "Give the container CAP_PERFMON");
    assert_null(strstr(refusal_at("3", PT_MODE_USER), "sudo"));
    pmu.open_error = EBUSY;
    assert_contains(aim((struct pt_settings){0}), "end the other tool");
    pmu.open_error = 0;
}

TEST(a_thread_that_ends_leaves_its_last_trace_with_code_from_its_files)
{
    aim((struct pt_settings){0});
    keep(NULL, NULL);
    end_child();
    tracer_poll(&tracer);
    assert_int_equal(tracer.status.activity, TRACER_IDLE);
    assert_ends_like_the_run(taken, STEPS);
    assert_contains(aim((struct pt_settings){0}), "it may have ended");
    tracer_close(&tracer);
    fake_write(&machine, "cpu  0 0 0 0\ncpu0 0 0 0 0 0 0 0 0 0 0\n", "proc/stat");
    fake_start(&machine, COLLECT_IDLE);
    fake_destroy(&machine);
}

RUN_TESTS(T(a_machine_without_the_pmu_says_so),
          T(a_real_program_decodes_from_a_ring_wrapped_at_any_offset),
          T(a_snapshot_unwraps_the_ring_and_tracing_goes_on), T(modes_and_filters_reach_the_kernel),
          T(refusals_name_a_remedy),
          T(a_thread_that_ends_leaves_its_last_trace_with_code_from_its_files))

#else

int main(void)
{
    return 0;
}

#endif
