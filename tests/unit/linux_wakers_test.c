/* Who ended each idle period, from perf records in the orders that Linux logs them. */
#include "decode/perf/ring.h"
#include "decode/pipeline/pipeline.h"
#include "decode/support/text.h"
#include "sources/linux/symbols/kernel_printer.h"
#include "tests/support/capture.h"
#include "tests/support/check.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { IN_THREAD = 0, IN_HARDIRQ = 0x08, IN_SOFTIRQ = 0x10 };
enum { SENDER = 41, SLEEPER = 42, KTIMERS = 15, HRTIMER_SOFTIRQ = 8, NET_RX_SOFTIRQ = 3 };
enum { NAME_OFFSET = 40, RAW_BYTES = 60 };

#define TICK UINT64_C(0xffffffff81100000)
#define HRTIMER_WAKEUP UINT64_C(0xffffffff81200000)
#define FLUSH UINT64_C(0xffffffff81300000)
#define QUEUE_HANDLER UINT64_C(0xffffffff81400000)
#define IN_A_MODULE UINT64_C(0xffffffffc0001000)
#define EXIT UINT32_MAX

static struct {
    struct perf_decoder decoder;
    struct pipeline pipeline;
    struct batch batch;
    struct model *model;
} rig;

/* Every tracepoint has three numbers, of which the second may instead be a name. */
static void begin(void)
{
    memset(&rig, 0, sizeof rig);
    for (enum tracepoint each = 0; each < TRACEPOINT_COUNT; each++)
        rig.decoder.formats[each] =
            (struct tracepoint_format){(uint16_t)(each + 1), {{8, 8}, {16, 8}, {24, 8}}};
    rig.decoder.formats[TRACEPOINT_SWITCH].fields[1] =
        rig.decoder.formats[TRACEPOINT_WAKING].fields[1] =
            (struct tracepoint_field){NAME_OFFSET, 16};
    rig.model = model_create(&(struct model_settings){0});
    pipeline_init(&rig.pipeline, (struct chunk_sink){model_take, rig.model});
    pipeline_set_basis(&rig.pipeline, BASIS_TRANSITIONS, "perf");
    rig.pipeline.finds_wakers = true;
    struct event capture = event_make(FACT_CAPTURE, 0, 0);
    capture.capture.system = SYSTEM_LINUX;
    fact_put(&rig.pipeline.facts, &capture, "host");
    pipeline_declare_cpu(&rig.pipeline, 0);
    pipeline_declare_cpu(&rig.pipeline, 1);
}

struct record {
    enum tracepoint tracepoint;
    uint64_t first, second;
    const char *name;
    uint8_t flags;
    uint32_t tid;
};

static void put_record(unsigned cpu, int64_t time_us, struct record record)
{
    struct bytes bytes = {0};
    char name[RAW_BYTES - NAME_OFFSET] = "";
    text_copy(name, sizeof name, record.name ? record.name : "");
    put_hex(&bytes, "09000000 0000 5000");
    bytes_put_integer(&bytes, (uint64_t)(time_us * NS_PER_US), 8);
    bytes_put_integer(&bytes, RAW_BYTES, 4);
    bytes_put_integer(&bytes, record.tracepoint + 1, 2);
    bytes_put_integer(&bytes, record.flags, 2);
    bytes_put_integer(&bytes, record.tid, 4);
    bytes_put_integer(
        &bytes, record.tracepoint == TRACEPOINT_IRQ_ENTRY ? 16 << 16 | NAME_OFFSET : record.first,
        8);
    bytes_put_integer(&bytes, record.second, 8);
    put_hex(&bytes, "0000000000000000 0000000000000000");
    bytes_put(&bytes, name, sizeof name);
    assert_int_equal(perf_decode(&rig.decoder, cpu, bytes_reader(&bytes), &rig.batch), bytes.count);
    ARRAY_FREE(&bytes);
}

#define LOG(cpu, time_us, ...) put_record(cpu, time_us, (struct record){.tracepoint = __VA_ARGS__})

/* CPU 0 sleeps, and CPU 1 has gone on to run SENDER. */
static void begin_with_a_sleep(void)
{
    begin();
    LOG(0, 1000, TRACEPOINT_CPU_IDLE, .first = 1);
    LOG(1, 1000, TRACEPOINT_SWITCH, .first = SENDER, .name = "sender");
}

static const char *name_of(uint64_t address)
{
    return address == TICK             ? "tick_nohz_handler"
           : address == HRTIMER_WAKEUP ? "hrtimer_wakeup"
           : address == FLUSH          ? "flush_tlb_func"
           : address == QUEUE_HANDLER  ? "generic_smp_call_function_single_interrupt"
                                       : "";
}

/* Names the routines as the symbol service would, and returns the report. */
static const char *finish(int64_t end_us)
{
    const struct address_list *addresses = &rig.pipeline.attribution.wakers.addresses;
    pipeline_add(&rig.pipeline, &rig.batch);
    pipeline_seal(&rig.pipeline, end_us * NS_PER_US);
    for (size_t i = 0; i < addresses->count; i++) {
        char text[128];
        struct event fact = event_make(FACT_SYMBOL, 0, 0);
        fact.symbol.address = i + 1;
        snprintf(text, sizeof text, "%s\nkernel\n", name_of(addresses->items[i]));
        fact_put(&rig.pipeline.facts, &fact, text);
    }
    pipeline_finish(&rig.pipeline, end_us * NS_PER_US);
    ARRAY_EACH (fact, &rig.model->facts.all)
        if (fact->event.kind == FACT_ROUTINE)
            assert_true(fact->event.routine.address < UINT32_MAX);
    const char *csv = report_figures(rig.model, model_totals(rig.model), REPORT_CSV);
    assert_lacks(csv, "0x");
    batch_free(&rig.batch);
    pipeline_free(&rig.pipeline);
    perf_decoder_free(&rig.decoder);
    model_destroy(rig.model);
    return csv;
}

static const char *first_waker(void)
{
    return waker_summary(finish(20000), 0);
}

TEST(a_cpu_in_mwait_is_woken_by_whoever_stored)
{
    const int64_t store_times_us[] = {9990, 10001};
    for (size_t i = 0; i < COUNT_OF(store_times_us); i++) {
        begin_with_a_sleep();
        LOG(1, store_times_us[i], TRACEPOINT_WAKE_WITHOUT_IPI, .first = 0, .tid = SENDER);
        LOG(0, 10000, TRACEPOINT_CPU_IDLE, .first = EXIT);
        LOG(0, 10002, TRACEPOINT_SOFTIRQ_ENTRY, .first = NET_RX_SOFTIRQ);
        LOG(0, 10005, TRACEPOINT_SOFTIRQ_EXIT);
        LOG(0, 10300, TRACEPOINT_IRQ_ENTRY, .name = "later");
        LOG(0, 10310, TRACEPOINT_IRQ_EXIT);
        assert_string_equal(first_waker(), "ipi sender 1");
    }
}

TEST(a_store_after_an_interrupt_began_did_not_wake_the_cpu)
{
    begin_with_a_sleep();
    LOG(0, 10000, TRACEPOINT_CPU_IDLE, .first = EXIT);
    LOG(0, 10001, TRACEPOINT_IRQ_ENTRY, .name = "eth0");
    LOG(1, 10005, TRACEPOINT_WAKE_WITHOUT_IPI, .first = 0, .tid = SENDER);
    LOG(0, 10010, TRACEPOINT_IRQ_EXIT);
    assert_string_equal(first_waker(), "interrupt eth0 1");
}

TEST(an_interrupt_that_a_polling_cpu_slept_through_is_not_to_blame)
{
    begin_with_a_sleep();
    LOG(0, 5000, TRACEPOINT_IRQ_ENTRY, .name = "earlier");
    LOG(0, 5010, TRACEPOINT_IRQ_EXIT);
    LOG(1, 9990, TRACEPOINT_WAKE_WITHOUT_IPI, .first = 0, .tid = SENDER);
    LOG(0, 10000, TRACEPOINT_CPU_IDLE, .first = EXIT);
    assert_string_equal(first_waker(), "ipi sender 1");
}

TEST(a_cross_call_has_its_own_function_and_not_the_queue_s)
{
    begin_with_a_sleep();
    LOG(1, 9980, TRACEPOINT_CALL_QUEUED, .first = 0, .second = FLUSH, .tid = SENDER);
    LOG(1, 9981, TRACEPOINT_IPI_SEND, .first = 0, .second = QUEUE_HANDLER, .tid = SENDER);
    LOG(0, 9990, TRACEPOINT_CALL_ONE_ENTRY);
    LOG(0, 9995, TRACEPOINT_CALL_ONE_EXIT);
    LOG(0, 10000, TRACEPOINT_CPU_IDLE, .first = EXIT);
    assert_string_equal(first_waker(), "ipi sender flush_tlb_func 1");
}

static const char *keep_cpu_1_going(void)
{
    for (int64_t time_us = 20000; time_us < 3000000; time_us += 10000) {
        LOG(1, time_us, TRACEPOINT_CLOCK_ENTRY);
        LOG(1, time_us + 5, TRACEPOINT_CLOCK_EXIT);
    }
    return finish(3000000);
}

TEST(a_store_that_is_not_answered_is_an_alarm_and_one_that_is_logged_late_is_none)
{
    begin_with_a_sleep();
    LOG(1, 10000, TRACEPOINT_WAKE_WITHOUT_IPI, .first = 0, .tid = SENDER);
    assert_contains(keep_cpu_1_going(), "CPU 0 was asked to wake and stayed silent");

    begin_with_a_sleep();
    LOG(0, 9990, TRACEPOINT_CPU_IDLE, .first = EXIT);
    LOG(0, 9995, TRACEPOINT_CPU_IDLE, .first = 1);
    LOG(1, 10000, TRACEPOINT_WAKE_WITHOUT_IPI, .first = 0, .tid = SENDER);
    assert_lacks(keep_cpu_1_going(), "silent");
}

/* A CPU that polls can serve a call and sleep again before the caller has logged its store. */
static void call_and_log_the_store_late(void)
{
    begin_with_a_sleep();
    LOG(1, 9988, TRACEPOINT_CALL_QUEUED, .first = 0, .second = FLUSH, .tid = SENDER);
    LOG(0, 9990, TRACEPOINT_CPU_IDLE, .first = EXIT);
    LOG(0, 9995, TRACEPOINT_CPU_IDLE, .first = 1);
    LOG(1, 9996, TRACEPOINT_WAKE_WITHOUT_IPI, .first = 0, .tid = SENDER);
}

TEST(a_late_store_for_a_call_that_was_served_says_nothing_of_the_next_sleep)
{
    call_and_log_the_store_late();
    assert_lacks(keep_cpu_1_going(), "silent");

    call_and_log_the_store_late();
    for (int64_t time_us = 15000; time_us <= 17000; time_us += 2000) {
        LOG(0, time_us, TRACEPOINT_CPU_IDLE, .first = EXIT);
        LOG(0, time_us + 1, TRACEPOINT_IRQ_ENTRY, .name = "eth0");
        LOG(0, time_us + 10, TRACEPOINT_IRQ_EXIT);
        LOG(0, time_us + 20, TRACEPOINT_CPU_IDLE, .first = 1);
    }
    const char *csv = finish(20000);
    assert_string_equal(waker_summary(csv, 0), "interrupt eth0 2");
    assert_string_equal(waker_summary(csv, 1), "ipi sender flush_tlb_func 1");
}

TEST(one_late_store_does_not_excuse_the_next)
{
    begin_with_a_sleep();
    LOG(0, 9990, TRACEPOINT_CPU_IDLE, .first = EXIT);
    LOG(0, 9991, TRACEPOINT_SWITCH, .first = SLEEPER, .name = "sleeper");
    pipeline_declare_cpu(&rig.pipeline, 2);
    LOG(2, 9992, TRACEPOINT_WAKE_WITHOUT_IPI, .first = 0);
    LOG(0, 9995, TRACEPOINT_CPU_IDLE, .first = 1);
    LOG(1, 15000, TRACEPOINT_WAKE_WITHOUT_IPI, .first = 0, .tid = SENDER);
    assert_contains(keep_cpu_1_going(), "CPU 0 was asked to wake and stayed silent");
}

TEST(a_capture_without_the_sending_of_ipis_says_so_whatever_the_reason)
{
    static const char *const notes[] = {
        "The file lacks ipi:ipi_send_cpu and 8 more tracepoints, so some causes are vaguer.",
        "The limit of 1024 descriptors leaves none to trace interrupts or IPIs."};
    for (size_t i = 0; i < COUNT_OF(notes); i++) {
        begin_with_a_sleep();
        fact_put_note(&rig.pipeline.facts, NOTE_FEWER_CAUSES, "%s", notes[i]);
        const char *text = figure_text(keep_cpu_1_going(), "incomplete,,interrupts");
        assert_contains(text, "would go unseen");
        assert_lacks(text, "This kernel");
    }
}

TEST(an_ipi_from_an_interrupt_is_no_thread_s)
{
    begin_with_a_sleep();
    LOG(1, 9970, TRACEPOINT_IRQ_ENTRY, .name = "nvme0q1");
    LOG(1, 9980, TRACEPOINT_IPI_SEND, .first = 0, .second = FLUSH, .flags = IN_HARDIRQ,
        .tid = SENDER);
    LOG(1, 9985, TRACEPOINT_IRQ_EXIT);
    LOG(0, 10000, TRACEPOINT_CPU_IDLE, .first = EXIT);
    assert_string_equal(first_waker(), "ipi nvme0q1 1");

    begin_with_a_sleep();
    LOG(1, 9970, TRACEPOINT_SOFTIRQ_ENTRY, .first = NET_RX_SOFTIRQ);
    LOG(1, 9980, TRACEPOINT_IPI_SEND, .first = 0, .second = FLUSH, .flags = IN_SOFTIRQ,
        .tid = SENDER);
    LOG(0, 10000, TRACEPOINT_CPU_IDLE, .first = EXIT);
    assert_string_equal(first_waker(), "ipi flush_tlb_func 1");

    begin_with_a_sleep();
    LOG(1, 9980, TRACEPOINT_WAKE_WITHOUT_IPI, .first = 0, .tid = 0); /* by the idle thread */
    LOG(0, 10000, TRACEPOINT_CPU_IDLE, .first = EXIT);
    assert_string_equal(first_waker(), "ipi 1");
}

TEST(irq_work_is_a_cause_and_has_no_length)
{
    begin_with_a_sleep();
    LOG(0, 9990, TRACEPOINT_IRQ_WORK);
    LOG(0, 10000, TRACEPOINT_CPU_IDLE, .first = EXIT);
    const char *csv = finish(20000);
    assert_string_equal(waker_summary(csv, 0), "interrupt irq_work 1");
    assert_lacks(csv, "interrupts,,0.");

    begin_with_a_sleep();
    LOG(1, 9970, TRACEPOINT_IPI_SEND, .first = 1, .second = FLUSH, .tid = SENDER);
    LOG(1, 9975, TRACEPOINT_IRQ_WORK);
    LOG(1, 9980, TRACEPOINT_WAKING, .first = SLEEPER, .name = "sleeper", .flags = IN_HARDIRQ);
    LOG(0, 10000, TRACEPOINT_CPU_IDLE, .first = EXIT);
    LOG(0, 10005, TRACEPOINT_SWITCH, .first = SLEEPER, .name = "sleeper");
    assert_string_equal(first_waker(), "interrupt flush_tlb_func 1");
}

/* On PREEMPT_RT the clock's interrupt only wakes the thread in which timers expire. */
static void tick_and_wake_ktimers(int64_t time_us)
{
    LOG(0, time_us - 30, TRACEPOINT_CLOCK_ENTRY);
    LOG(0, time_us - 28, TRACEPOINT_HRTIMER, .first = TICK);
    LOG(0, time_us - 20, TRACEPOINT_CLOCK_EXIT);
    LOG(0, time_us - 15, TRACEPOINT_WAKING, .first = KTIMERS, .name = "ktimers/0");
    LOG(0, time_us, TRACEPOINT_CPU_IDLE, .first = EXIT);
    LOG(0, time_us + 5, TRACEPOINT_SWITCH, .first = KTIMERS, .name = "ktimers/0");
}

TEST(a_timer_that_expires_in_a_softirq_thread_keeps_its_sleeper)
{
    begin_with_a_sleep();
    for (int64_t time_us = 5000; time_us <= 15000; time_us += 5000) {
        tick_and_wake_ktimers(time_us);
        LOG(0, time_us + 10, TRACEPOINT_SOFTIRQ_ENTRY, .first = HRTIMER_SOFTIRQ);
        LOG(0, time_us + 12, TRACEPOINT_HRTIMER, .first = HRTIMER_WAKEUP);
        LOG(0, time_us + 14, TRACEPOINT_WAKING, .first = SLEEPER, .name = "sleeper",
            .flags = IN_SOFTIRQ, .tid = KTIMERS);
        LOG(0, time_us + 16, TRACEPOINT_SOFTIRQ_EXIT);
        LOG(0, time_us + 50, TRACEPOINT_CPU_IDLE, .first = 1);
    }
    const char *csv = finish(20000);
    assert_string_equal(waker_summary(csv, 0), "timer sleeper 3");
    assert_figure(csv, "wakers,,0.timer_period_ns", "5000000");

    begin_with_a_sleep();
    tick_and_wake_ktimers(10000);
    assert_string_equal(first_waker(), "tick 1");
}

static void expire(int64_t time_us, uint64_t callback)
{
    LOG(0, time_us - 10, TRACEPOINT_HRTIMER, .first = callback);
    LOG(0, time_us, TRACEPOINT_CPU_IDLE, .first = EXIT);
    LOG(0, time_us + 50, TRACEPOINT_CPU_IDLE, .first = 1);
}

TEST(a_routine_without_a_name_shows_no_address)
{
    begin_with_a_sleep();
    expire(10000, IN_A_MODULE);
    assert_string_equal(first_waker(), "timer (unnamed routine) 1");
}

TEST(an_address_is_named_afresh_once_a_module_has_gone)
{
    begin_with_a_sleep();
    expire(5000, IN_A_MODULE);
    expire(6000, IN_A_MODULE);
    LOG(1, 7000, TRACEPOINT_MODULE_FREE);
    expire(8000, IN_A_MODULE);
    pipeline_add(&rig.pipeline, &rig.batch);
    pipeline_seal(&rig.pipeline, 9000 * NS_PER_US);
    assert_int_equal(rig.pipeline.attribution.wakers.addresses.count, 2);
    finish(20000);
}

TEST(the_kernel_prints_the_names_that_kallsyms_has)
{
    char line[512], name[64] = "";
    uint64_t address = 0;
    FILE *list = fopen("/proc/kallsyms", "r");
    while (list && !address && fgets(line, sizeof line, list))
        address = strstr(line, " T schedule\n") ? strtoull(line, NULL, 16) : 0;
    if (list)
        fclose(list);
    if (!address || geteuid() != 0) {
        print_message("this needs root, and a kernel that shows its addresses\n");
        skip();
    }
    struct kernel_printer *printer = kernel_printer_open();
    assert_non_null(printer);
    kernel_printer_name(printer, address + 5, name, sizeof name);
    kernel_printer_name(printer, UINT64_C(0xffff900000000000), name, sizeof name);
    assert_string_equal(name, "");
    kernel_printer_name(printer, address, name, sizeof name);
    assert_string_equal(name, "schedule");
    kernel_printer_close(printer);
}

RUN_TESTS(T(a_cpu_in_mwait_is_woken_by_whoever_stored),
          T(a_store_after_an_interrupt_began_did_not_wake_the_cpu),
          T(an_interrupt_that_a_polling_cpu_slept_through_is_not_to_blame),
          T(a_cross_call_has_its_own_function_and_not_the_queue_s),
          T(a_store_that_is_not_answered_is_an_alarm_and_one_that_is_logged_late_is_none),
          T(a_late_store_for_a_call_that_was_served_says_nothing_of_the_next_sleep),
          T(one_late_store_does_not_excuse_the_next),
          T(a_capture_without_the_sending_of_ipis_says_so_whatever_the_reason),
          T(an_ipi_from_an_interrupt_is_no_thread_s), T(irq_work_is_a_cause_and_has_no_length),
          T(a_timer_that_expires_in_a_softirq_thread_keeps_its_sleeper),
          T(a_routine_without_a_name_shows_no_address),
          T(an_address_is_named_afresh_once_a_module_has_gone),
          T(the_kernel_prints_the_names_that_kallsyms_has))
