#include "tests/support/lone_collector.h"

#include "decode/fact.h"
#include "decode/support/text.h"
#include "tests/support/check.h"

static void take_early(void *all, struct batch *batch)
{
    batch_move(all, batch);
}

void lone_prepare(struct lone_collector *lone, const struct fake_machine *machine,
                  unsigned cpu_count)
{
    struct fault fault = {0};
    *lone = (struct lone_collector){.settings = {.interval_ns = NS_PER_S}};
    fake_write(machine, "cpu 0 0 0 0 0 0 0 0", "proc/stat");
    lone->context.settings = &lone->settings;
    lone->context.early = (struct batch_sink){take_early, &lone->batch};
    lone->context.machine = os_machine_open(machine->root, &fault);
    assert_string_equal(fault.text, "");
    for (unsigned cpu = 0; cpu < cpu_count; cpu++)
        *ARRAY_PUSH(&lone->context.after) = (struct cpu_time){.cpu = cpu};
}

void lone_open(struct lone_collector *lone, const struct collector *collector)
{
    lone->collector = collector;
    lone->context.origin_hrtime_ns = uv_hrtime();
    lone->state = collector->open(&lone->context, &(struct fault){0});
}

const char *lone_told(const struct lone_collector *lone, enum event_kind kind)
{
    static char all[1024];
    char text[TEXT_LIMIT_BYTES];
    struct event fact;
    struct reader facts = reader_of(lone->batch.facts.items, lone->batch.facts.count);
    all[0] = '\0';
    while (fact_next(&facts, &fact, text))
        if (fact.kind == kind)
            text_append(all, sizeof all, "%s ", text);
    return all;
}

void lone_close(struct lone_collector *lone)
{
    if (lone->state)
        lone->collector->close(lone->state);
    os_machine_close(lone->context.machine);
    ARRAY_FREE(&lone->context.after);
    batch_free(&lone->batch);
}
