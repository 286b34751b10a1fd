/* How Linux idles, and what narrows its choice of a state. */
#include "decode/pipeline/pipeline.h"
#include "decode/support/text.h"
#include "sources/linux/idle_routine.h"
#include "tests/support/capture.h"
#include "tests/support/check.h"
#include "tests/support/fake_machine.h"
#include "views/widgets/glyph.h"

#include <stdio.h>

#define CPU "sys/devices/system/cpu"

static const char *routine_of(struct idle_grounds grounds, const char *command_line)
{
    text_copy(grounds.command_line, sizeof grounds.command_line, command_line);
    return idle_routine_name(&grounds);
}

TEST(without_a_driver_the_routine_is_the_kernel_s_choice)
{
    struct idle_grounds plain = {0}, amd = {.has_sound_mwait = true};
    struct idle_grounds arm = {.architecture = ARCH_WITH_WFI}, guest = amd, old = amd;
    guest.mwait_lacks_c1 = old.is_before_linux_6 = true;
    assert_string_equal(routine_of(plain, "quiet"), "halt");
    assert_string_equal(routine_of(plain, "quiet idle=poll"), "poll");
    assert_string_equal(routine_of(plain, "idle=\"poll\"  idle=halt"), "poll");
    assert_string_equal(routine_of(plain, "a.idle=poll b=\"c idle=poll d\" -- idle=poll"), "halt");
    assert_string_equal(routine_of(plain, "nohlt"), "halt");
    assert_string_equal(routine_of(amd, "cpuidle.off=1"), "mwait");
    assert_string_equal(routine_of(amd, "idle=halt"), "halt");
    assert_string_equal(routine_of(amd, "idle=nomwait"), "halt");
    assert_string_equal(routine_of(guest, ""), "halt");
    assert_string_equal(routine_of(old, ""), "halt");
    old.is_intel = true;
    assert_string_equal(routine_of(old, "idle=nomwait"), "mwait");
    assert_string_equal(routine_of(arm, "idle=poll"), "wfi");
    assert_string_equal(routine_of(arm, "hlt nohlt"), "poll");
    assert_string_equal(routine_of(arm, "nohlt hlt"), "wfi");
}

static void create(struct fake_machine *machine)
{
    fake_create(machine);
    fake_write(machine, "0", CPU "/present");
    fake_write(machine, "cpu 0 0 0 0 0 0 0 0\ncpu0 0 0 0 0 0 0 0 0", "proc/stat");
}

TEST(forced_polling_is_the_only_state_whatever_a_driver_lists)
{
    struct fake_machine machine;
    create(&machine);
    fake_write(&machine, "ro idle=poll nohlt", "proc/cmdline");
    fake_write(&machine, "acpi_idle", CPU "/cpuidle/current_driver");
    fake_write(&machine, "C1", CPU "/cpu0/cpuidle/state0/name");
    fake_write(&machine, "C2", CPU "/cpu0/cpuidle/state1/name");
    fake_start(&machine, COLLECT_IDLE);
    fake_write(&machine, "cpu 0 0 0 0 0 0 0 0\ncpu0 0 0 0 900 0 0 0 0", "proc/stat");
    fake_refresh(&machine);
    const char *csv = fake_report(&machine);
    assert_figure(csv, "idle,0,states.0.name", "poll");
    assert_int_equal(figure(csv, "idle,0,states.0.idle_ns"), figure(csv, "source,,duration_ns"));
    assert_lacks(csv, "states.1.");
    assert_int_equal(glyph_of_activity(ACTIVITY_STATE,
                                       glyph_state_count(model_machine(machine.model)->cpus.items))
                         .style,
                     YELLOW);
    assert_contains(figure_text(csv, "idle,,summary"), "No CPU sleeps");
    fake_destroy(&machine);
}

/* A second of a machine whose CPU 0 the counters find asleep. */
static struct model *sleep_from_before(const char *const states[], uint8_t count)
{
    struct model *model = model_create(&(struct model_settings){0});
    struct pipeline *pipeline = array_allocate(1, sizeof *pipeline);
    struct batch batch = {0};
    pipeline_init(pipeline, (struct chunk_sink){model_take, model});
    pipeline_set_basis(pipeline, BASIS_TRANSITIONS, "perf");
    pipeline_declare_cpu(pipeline, 0);
    for (uint8_t i = 0; i < count; i++)
        fact_put(&batch.facts, &(struct event){.kind = FACT_IDLE_STATE, .state.index = i},
                 states[i]);
    if (count == 1)
        event_add(&batch.events, EVENT_ONE_IDLE_STATE, CPU_ALL, 0);
    pipeline_add(pipeline, &batch);
    chain_assert(&pipeline->chains, 0, ACTIVITY_IDLE, 0);
    pipeline_finish(pipeline, NS_PER_S);
    pipeline_free(pipeline);
    free(pipeline);
    batch_free(&batch);
    return model;
}

TEST(a_sleep_from_before_the_start_is_in_the_only_state)
{
    struct model *model = sleep_from_before((const char *[]){"halt"}, 1);
    const char *csv = report_figures(model, model_totals(model), REPORT_CSV);
    assert_figure(csv, "idle,0,states.0.idle_ns", "1000000000");
    assert_figure(csv, "idle,,all.states.0.idle_ns", "1000000000");
    assert_figure(csv, "idle,0,unknown_state_ns", "0");
    model_destroy(model);
}

TEST(among_several_its_state_is_not_known)
{
    struct model *model = sleep_from_before((const char *[]){"C1", "C6"}, 2);
    assert_figure(report_figures(model, model_totals(model), REPORT_CSV), "idle,0,unknown_state_ns",
                  "1000000000");
    const char *text = report_figures(model, model_totals(model), REPORT_TEXT);
    assert_contains(text, "idle%  state?%  C1%  C6%");
    assert_contains(text, "100.0    100.0    -    -");
    model_destroy(model);
}

static const struct {
    const char *name;
    int64_t latency_us, break_even_us;
} table[] = {{"POLL", 0, 0}, {"C1", 2, 2}, {"C3", 33, 100}, {"C6", 133, 1000}};

static void create_with_states(struct fake_machine *machine, unsigned cpu_count)
{
    struct bytes stat = {0};
    char text[32];
    fake_create(machine);
    snprintf(text, sizeof text, "0-%u", cpu_count - 1);
    fake_write(machine, text, CPU "/present");
    fake_write(machine, "intel_idle", CPU "/cpuidle/current_driver");
    bytes_printf(&stat, "cpu 0 0 0 0 0 0 0 0");
    for (unsigned cpu = 0; cpu < cpu_count; cpu++) {
        bytes_printf(&stat, "\ncpu%u 0 0 0 0 0 0 0 0", cpu);
        fake_write(machine, "0", CPU "/cpu%u/power/pm_qos_resume_latency_us", cpu);
        for (unsigned i = 0; i < COUNT_OF(table); i++) {
            snprintf(text, sizeof text, "%d", (int)table[i].latency_us);
            fake_write(machine, text, CPU "/cpu%u/cpuidle/state%u/latency", cpu, i);
            fake_write(machine, table[i].name, CPU "/cpu%u/cpuidle/state%u/name", cpu, i);
            fake_write(machine, "0", CPU "/cpu%u/cpuidle/state%u/disable", cpu, i);
        }
    }
    fake_write(machine, (const char *)stat.items, "proc/stat");
    ARRAY_FREE(&stat);
}

static void write_machine_limit(struct fake_machine *machine, int32_t limit_us)
{
    char path[300];
    fake_write(machine, "", "dev/cpu_dma_latency");
    snprintf(path, sizeof path, "%s/dev/cpu_dma_latency", machine->root);
    FILE *device = fopen(path, "wb");
    assert_int_equal(fwrite(&limit_us, sizeof limit_us, 1, device), 1);
    fclose(device);
}

TEST(the_tighter_latency_limit_holds)
{
    struct fake_machine machine;
    create_with_states(&machine, 3);
    write_machine_limit(&machine, 33);
    fake_write(&machine, "n/a", CPU "/cpu1/power/pm_qos_resume_latency_us");
    fake_write(&machine, "500", CPU "/cpu2/power/pm_qos_resume_latency_us");
    fake_start(&machine, COLLECT_IDLE);
    fake_refresh(&machine);
    const char *csv = fake_report(&machine);
    int64_t duration_ns = figure(csv, "source,,duration_ns");
    assert_figure(csv, "idle,0,latency_limit.limit_ns", "33000");
    assert_figure(csv, "idle,0,states.2.limited_ns", "0");
    assert_int_equal(figure(csv, "idle,0,states.3.limited_ns"), duration_ns);
    assert_figure(csv, "idle,1,latency_limit.limit_ns", "0");
    assert_figure(csv, "idle,1,latency_limit.scope", "cpu");
    assert_figure(csv, "idle,1,states.0.limited_ns", "0");
    assert_int_equal(figure(csv, "idle,1,states.1.limited_ns"), duration_ns);
    assert_figure(csv, "idle,2,latency_limit.scope", "machine");
    assert_figure(csv, "idle,,summary", ""); /* they are busy */
    assert_contains(figure_text(csv, "unavailable,,perf"), "not collected");
    fake_destroy(&machine);
}

static int64_t figure_after(struct fake_machine *machine, unsigned refreshes, const char *key)
{
    while (refreshes-- > 0)
        fake_refresh(machine);
    return figure(fake_report(machine), "%s", key);
}

TEST(changes_are_followed_on_more_cpus_than_one_refresh_reads)
{
    struct fake_machine machine;
    create_with_states(&machine, 32);
    write_machine_limit(&machine, 2000000000);
    fake_start(&machine, COLLECT_IDLE);
    fake_refresh(&machine);
    assert_figure(fake_report(&machine), "idle,0,latency_limit", "");
    fake_write(&machine, "1", CPU "/cpu29/cpuidle/state3/disable");
    write_machine_limit(&machine, 10);
    assert_true(figure_after(&machine, 6, "idle,29,states.3.disabled_ns") > 0);
    assert_figure(fake_report(&machine), "idle,28,states.3.disabled_ns", "0");

    fake_write(&machine, "0", CPU "/cpu29/cpuidle/state3/disable");
    write_machine_limit(&machine, 2000000000);
    int64_t disabled_ns = figure_after(&machine, 6, "idle,29,states.3.disabled_ns");
    int64_t limited_ns = figure_after(&machine, 0, "idle,5,states.2.limited_ns");
    assert_true(limited_ns > 0);
    assert_int_equal(figure_after(&machine, 2, "idle,29,states.3.disabled_ns"), disabled_ns);
    assert_int_equal(figure_after(&machine, 0, "idle,5,states.2.limited_ns"), limited_ns);
    fake_destroy(&machine);
}

/* Two CPUs sleep for four seconds, over and over in one state, under one limit. */
struct course {
    enum measure measure;
    uint32_t value;
    uint8_t state;
    int64_t sleep_us;
    int64_t from_ns; /* of the limit; before that they sleep in `state_before` */
    uint8_t state_before;
    bool is_polled;
};

static void add_sleeps(struct batch *batch, unsigned cpu, struct course course)
{
    int64_t step_ns = course.is_polled ? NS_PER_S : course.sleep_us * NS_PER_US * 100 / 99;
    bool is_told = false;
    for (int64_t at_ns = 0; at_ns + step_ns <= 4 * NS_PER_S; at_ns += step_ns) {
        if (at_ns >= course.from_ns && !is_told) {
            struct event *limit = event_add(&batch->events, EVENT_MEASURE, cpu, at_ns);
            limit->about = (uint16_t)cpu;
            limit->measure.measure = (uint8_t)course.measure;
            limit->measure.value = course.value;
            is_told = true;
        }
        uint8_t state = is_told ? course.state : course.state_before;
        if (course.is_polled) {
            struct event *sample = event_add(&batch->events, EVENT_IDLE_SAMPLE, cpu, at_ns);
            sample->sample.state = state;
            sample->sample.counted = true;
            sample->sample.span_ns = step_ns;
            sample->sample.idle_ns = 990 * NS_PER_MS;
            sample->sample.periods = (uint32_t)(990000 / course.sleep_us);
            continue;
        }
        event_add(&batch->events, EVENT_IDLE_ENTER, cpu, at_ns)->idle_enter.state = state;
        event_add(&batch->events, EVENT_IDLE_EXIT, cpu, at_ns + course.sleep_us * NS_PER_US);
    }
}

static void run_course(struct rig *rig, struct course course)
{
    struct pipeline *pipeline = array_allocate(1, sizeof *pipeline);
    struct batch batch = {0};
    rig_open(rig, NULL, 100, 30);
    pipeline_init(pipeline, (struct chunk_sink){model_take, rig->model});
    pipeline_set_basis(pipeline, course.is_polled ? BASIS_COUNTERS : BASIS_TRANSITIONS, "");
    for (unsigned cpu = 0; cpu < 2; cpu++) {
        pipeline_declare_cpu(pipeline, cpu);
        for (uint8_t i = 0; i < COUNT_OF(table); i++) {
            struct event fact = event_make(FACT_IDLE_STATE, cpu, 0);
            fact.state.index = i;
            fact.state.off_by_default = i == 2 ? 2 : 1;
            fact.state.latency_ns = table[i].latency_us * NS_PER_US;
            fact.state.break_even_ns = table[i].break_even_us * NS_PER_US;
            fact_put(&batch.facts, &fact, table[i].name);
        }
        add_sleeps(&batch, cpu, course);
    }
    pipeline_add(pipeline, &batch);
    pipeline_finish(pipeline, 4 * NS_PER_S);
    pipeline_free(pipeline);
    free(pipeline);
    batch_free(&batch);
}

static struct rig rig;

static const char *report_of_rig(enum report_format format)
{
    return report_figures(rig.model, model_figures(rig.model, rig.model->span), format);
}

TEST(a_setting_is_the_headline_only_when_it_is_the_reason)
{
    enum { C3 = 1 << 2, C6 = 1 << 3 };
    const enum measure off = MEASURE_DISABLED_STATES, limit = MEASURE_LATENCY_LIMIT_US;
    const char *const c6_off = "2 CPUs sleep lightly: C6 is disabled.";
    const struct {
        struct course course;
        const char *summary;
    } cases[] = {
        {{off, C6, 2, .sleep_us = 20000}, c6_off},
        {{off, C6, 2, .sleep_us = 20000, .is_polled = true}, c6_off},
        {{off, C6, 2, .sleep_us = 20000, .from_ns = NS_PER_S, .state_before = 3}, c6_off},
        {{off, C3, 1, .sleep_us = 400}, "2 CPUs sleep lightly: C3 is disabled by default."},
        {{limit, 20, 1, .sleep_us = 20000},
         "2 CPUs sleep lightly: a 20 µs limit (/dev/cpu_dma_latency) rules out C6."},
        {{MEASURE_OWN_LATENCY_LIMIT_US, 0, 0, .sleep_us = 400},
         "2 CPUs mostly poll: a 0 µs limit (pm_qos_resume_latency_us) rules out C3."},
        /* The sleeps are too short for it anyway. */
        {{off, C6, 2, .sleep_us = 800}, ""},
        {{off, C6, 2, .sleep_us = 800, .is_polled = true}, ""},
        {{limit, 50, 2, .sleep_us = 400}, ""},
        /* A deeper state is open, whether it is used or not. */
        {{off, C3, 3, .sleep_us = 20000}, ""},
        {{off, C3, 1, .sleep_us = 20000}, ""},
        {{limit, 133, 2, .sleep_us = 20000}, ""},
        /* They slept as lightly before. */
        {{off, C6, 2, .sleep_us = 20000, .from_ns = 3 * NS_PER_S, .state_before = 2}, ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        run_course(&rig, cases[i].course);
        assert_figure(report_of_rig(REPORT_CSV), "idle,,summary", cases[i].summary);
        rig_close(&rig);
    }
}

TEST(a_state_that_is_ruled_out_is_marked)
{
    run_course(&rig, (struct course){MEASURE_LATENCY_LIMIT_US, 20, 1, .sleep_us = 20000});
    assert_matches_file(rig_screen(&rig), "limited-overview.txt");
    assert_matches_file(rig_keys(&rig, "2 d"), "limited-idle.txt");
    assert_contains(rig_screen(&rig), "states, 20 µs limit");
    assert_contains(report_of_rig(REPORT_TEXT), "limit  limit");
    assert_contains(report_of_rig(REPORT_TEXT), "\n2 CPUs sleep lightly: a 20");
    rig_close(&rig);

    run_course(&rig, (struct course){MEASURE_DISABLED_STATES, 1 << 2, 3, .sleep_us = 20000});
    assert_contains(rig_screen(&rig), "   off  99.0");
    assert_lacks(rig_screen(&rig), "lightly");
    assert_contains(report_of_rig(REPORT_TEXT), "off: C3 is disabled by default\n");
    rig_close(&rig);
}

RUN_TESTS(T(without_a_driver_the_routine_is_the_kernel_s_choice),
          T(forced_polling_is_the_only_state_whatever_a_driver_lists),
          T(a_sleep_from_before_the_start_is_in_the_only_state),
          T(among_several_its_state_is_not_known), T(the_tighter_latency_limit_holds),
          T(changes_are_followed_on_more_cpus_than_one_refresh_reads),
          T(a_setting_is_the_headline_only_when_it_is_the_reason),
          T(a_state_that_is_ruled_out_is_marked))
