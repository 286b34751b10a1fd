/* The list of auxiliary collectors here is linked in place of the program's own. */
#include "decode/fact.h"
#include "sources/live/collector_set.h"
#include "tests/support/check.h"

static void *refuse(struct collector_context *context, struct fault *fault)
{
    (void)context;
    fault_set(fault, "No such device.");
    return NULL;
}

static const struct collector without_topic = {.collects = COLLECT_IDLE, .open = refuse};
static const struct collector with_topic = {
    .collects = COLLECT_IDLE, .refusal_topic = NOTE_NO_HWP, .open = refuse};
const struct collector *const os_auxiliary_collectors[] = {&without_topic, &with_topic, NULL};

TEST(a_refusal_is_noted_only_under_a_topic_of_its_own)
{
    struct collector_context context = {.settings =
                                            &(struct live_settings){.collect = COLLECT_IDLE}};
    struct collector_set set = {0};
    struct bytes facts = {0}, expected = {0};
    collector_set_open(&set, &context, &facts);
    fact_put_note(&expected, NOTE_NO_HWP, "No such device.");
    assert_int_equal(facts.count, expected.count);
    assert_memory_equal(facts.items, expected.items, expected.count);
    collector_set_close(&set);
    ARRAY_FREE(&facts);
    ARRAY_FREE(&expected);
}

RUN_TESTS(T(a_refusal_is_noted_only_under_a_topic_of_its_own))
