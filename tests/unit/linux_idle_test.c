/* How Linux idles, and what narrows its choice of a state. */
#include "decode/support/text.h"
#include "sources/linux/idle_routine.h"
#include "sources/pipeline.h"
#include "tests/support/capture.h"
#include "tests/support/check.h"
#include "tests/support/fake_machine.h"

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
    fake_destroy(&machine);
}

/* A second of a machine whose CPU 0 the counters find asleep. */
static struct model *sleep_from_before(const char *const states[], uint8_t count)
{
    struct model *model = model_create(&(struct model_settings){0});
    struct pipeline *pipeline = allocate_zeroed(1, sizeof *pipeline);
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

RUN_TESTS(T(without_a_driver_the_routine_is_the_kernel_s_choice),
          T(forced_polling_is_the_only_state_whatever_a_driver_lists),
          T(a_sleep_from_before_the_start_is_in_the_only_state),
          T(among_several_its_state_is_not_known))
