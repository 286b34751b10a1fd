/* Every version of the performance payloads, and the registers, as literal bytes. */
#include "decode/hwp/registers.h"
#include "decode/support/text.h"
#include "tests/support/check.h"
#include "tests/support/payload.h"

#include <inttypes.h>

#define CPU_5 "0000 05 "
#define TIME "1111111111111111 "
#define CPUS_1_2 "0000 0600000000000000 "

/* A request is "min-max desired epp window class", each plus one; a measure "number=value". */
static const char *in_words(const struct decoded *decoded)
{
    static char text[512];
    text[0] = '\0';
    ARRAY_EACH (event, &decoded->batch.events) {
        const struct hwp_request *request = &event->request;
        text_append(text, sizeof text, "%s%u:", text[0] ? " " : "", event->about);
        if (event->kind == EVENT_MEASURE)
            text_append(text, sizeof text, "%u=%" PRIu32 "%s", event->measure.measure,
                        event->measure.value, event->measure.is_percent_of_nominal ? "%" : "");
        else if (event->kind == EVENT_SETUP && event->setup.domain)
            text_append(text, sizeof text, "domain %u", event->setup.domain);
        else if (event->kind == EVENT_SETUP)
            text_append(text, sizeof text, "%" PRIu32 " MHz", event->setup.nominal_mhz);
        else if (event->kind == EVENT_UTILITY)
            text_append(text, sizeof text, "busy %" PRIu64 "/%" PRIu64, event->utility.busy,
                        event->utility.idle);
        else if (event->kind == EVENT_CONCURRENCY)
            text_append(text, sizeof text, "[%u]%" PRIu64, event->concurrency.busy_cores,
                        event->concurrency.ticks);
        else if (event->kind == EVENT_AUTONOMY)
            text_append(text, sizeof text, "autonomy %u", event->autonomy.is_on);
        else
            text_append(text, sizeof text, "(%" PRIx64 " %u-%u %u %u %" PRIu32 " %u)", request->raw,
                        request->min_percent, request->max_percent, request->desired_percent,
                        request->epp_percent, request->window_us, request->qos_class);
    }
    return text;
}

#define STATE_0 "042f007f d0070000 " CPU_5
#define STATE_2 STATE_0 "64000000 0a000000 "
#define STATE_3 STATE_2 "14000000 eb000000 32000000 e8030000 01000000 01000000 02000000 "
#define DOMAIN_0 "042f007f 00000000 0100 0000 0200000000000000 "
#define UTILITY_0 TIME "ee02000000000000 fa00000000000000 50000000 " CPU_5
#define UTILITY_1 UTILITY_0 "96000000 0000 0000 00 "
#define RUNDOWN_0 CPU_5 "01000000 5a000000 50000000 46000000 d0070000 "
#define RUNDOWN_1 RUNDOWN_0 "14000000 eb000000 0a000000 96000000 "
#define RUNDOWN_2 RUNDOWN_1 "01 01 01000000 "
#define RUNDOWN_3 RUNDOWN_2 "32000000 e8030000 02000000 64000000 "
#define RUNDOWN_7 RUNDOWN_3 "00 d0070000 01000000 "
#define RUNDOWN_WORDS "5:4=1 5:7=90 5:8=80 5:2000 MHz "
#define NODE_0 "0000 0600000000000000 0400000000000000 00 "
#define STATISTICS_0 "0000 0600000000000000 01 02000000 0700000000000000 0900000000000000 "
#define QOS                                                                                        \
    "03000000 0100 042f007f9e010000 64000000 d0070000 14000000 eb000000 0a000000 32000000 "        \
    "30750000 01000000 00000000 0000000000000000 00000000"

/* clang-format off */
static const struct raw_sample {
    unsigned id, version;
    const char *hex, *words;
} raw_samples[] = {
    {10, 0, STATE_0, "5:(7f002f04 0-0 0 0 0 0) 5:2=2000"},
    {10, 1, STATE_0 "64000000", "5:(7f002f04 0-0 101 0 0 0) 5:2=2000"},
    {10, 2, STATE_2, "5:(7f002f04 0-0 101 0 0 0) 5:2=2000"},
    {10, 3, STATE_3, "5:(7f002f04 21-236 101 51 1001 0) 5:2=2000"},
    {10, 4, STATE_3, "5:(7f002f04 21-236 101 51 1001 3) 5:2=2000"},
    {10, 5, STATE_3 TIME "00000000",
     "5:(7f002f04 21-236 101 51 1001 3) 5:2=2000"},
    {18, 2, STATE_2, "5:(7f002f04 0-0 101 0 0 0) 5:2=2000"},
    {9, 0, DOMAIN_0, "1:domain 2 1:(7f002f04 0-0 0 0 0 0) 1:(7f002f04 0-0 0 0 0 0)"},
    {9, 1, DOMAIN_0 "64000000", "1:domain 2 1:(7f002f04 0-0 101 0 0 0) 1:(7f002f04 0-0 101 0 0 0)"},
    {9, 2, DOMAIN_0 "64000000 14000000 eb000000 0a000000",
     "1:domain 2 1:(7f002f04 21-236 101 0 0 0) 1:(7f002f04 21-236 101 0 0 0)"},
    {9, 3, DOMAIN_0 "64000000 14000000 eb000000 0a000000 01000000",
     "1:domain 2 1:(7f002f04 21-236 101 0 0 0) 1:(7f002f04 21-236 101 0 0 0)"},
    {202, 0, QOS, "0:(19e7f002f04 21-236 101 51 30001 1)"},
    {202, 1, QOS, "0:(19e7f002f04 21-236 101 51 30001 1)"},
    {203, 1, QOS, "0:(19e7f002f04 21-236 101 51 30001 1)"},
    {149, 0, "0100" CPUS_1_2 "01000000 09000000", "1:domain 2 2:domain 2"},
    {149, 1, "0100" CPUS_1_2 "01000000 09000000 03000000", "1:domain 4 2:domain 4"},
    {111, 0, CPU_5 "96000000", "5:0=150"},
    {111, 1, CPU_5 "96000000" TIME, "5:0=150"},
    {111, 2, CPU_5 "96000000" TIME "96000000", "5:0=150 5:1=150%"},
    {148, 0, CPU_5 "96000000" TIME "b80b0000", "5:0=150 5:1=3000"},
    {12, 0, UTILITY_0, "5:1=80% 5:0=80 5:busy 250/750"},
    {12, 1, UTILITY_1, "5:1=80% 5:0=150 5:busy 250/750"},
    {12, 2, UTILITY_1 "00" TIME, "5:1=80% 5:0=150 5:busy 250/750"},
    {12, 3, UTILITY_1 "00" TIME "00", "5:1=80% 5:0=150 5:busy 250/750"},
    {12, 4, UTILITY_1 "00" TIME "00 00", "5:1=80% 5:0=150 5:busy 250/750"},
    {64, 0, RUNDOWN_0, RUNDOWN_WORDS "5:(0 0-0 71 0 0 0)"},
    {64, 1, RUNDOWN_1, RUNDOWN_WORDS "5:0=150 5:(0 21-236 71 0 0 0)"},
    {64, 2, RUNDOWN_2, RUNDOWN_WORDS "5:0=150 5:(0 21-236 71 0 0 0)"},
    {64, 3, RUNDOWN_3, RUNDOWN_WORDS "5:0=150 5:(0 21-236 71 51 1001 0)"},
    {64, 4, RUNDOWN_3, RUNDOWN_WORDS "5:0=150 5:(0 21-236 71 51 1001 3)"},
    {64, 5, RUNDOWN_3 "00", RUNDOWN_WORDS "5:0=150 5:(0 21-236 71 51 1001 3)"},
    {64, 6, RUNDOWN_3 "00 d0070000", RUNDOWN_WORDS "5:0=150 5:(0 21-236 71 51 1001 3)"},
    {64, 7, RUNDOWN_7, RUNDOWN_WORDS "5:0=150 5:5=1 5:(0 21-236 71 51 1001 3)"},
    {64, 8, RUNDOWN_7 "b80b0000", RUNDOWN_WORDS "5:0=150 5:5=1 5:1=3000 5:(0 21-236 71 51 1001 3)"},
    {64, 9, RUNDOWN_7 "b80b0000 00000000",
     RUNDOWN_WORDS "5:0=150 5:5=1 5:1=3000 5:(0 21-236 71 0 1001 3)"},
    {65, 0, NODE_0, "1:4=0 2:4=1"},
    {65, 1, NODE_0 "00", "1:4=0 2:4=1"},
    {65, 2, NODE_0 "00 0600000000000000", "1:4=0 2:4=1"},
    {65, 3, NODE_0 "00 0600000000000000 0200000000000000", "1:4=0 1:5=1 2:4=1 2:5=0"},
    {65, 4, "0000 0100" CPUS_1_2 "0000 0400000000000000 0000 0000" CPUS_1_2 "0000 0200000000000000",
     "1:4=0 1:5=1 2:4=1 2:5=0"},
    {53, 0, STATISTICS_0, "1:3=1 1:[0]7 1:[1]9"},
    {53, 1, STATISTICS_0 "00", "1:3=1 1:[0]7 1:[1]9"},
    {53, 2, STATISTICS_0 "00" TIME TIME, "1:3=1 1:[0]7 1:[1]9"},
    {53, 3, "0000 0100" CPUS_1_2 "0100 01000000 0700000000000000 0000" TIME, "1:3=1 1:[0]7"},
    {14, 0, TIME CPU_5, "5:4=1 5:5=0"},
    {14, 1, TIME CPU_5 "01000000", "5:4=0 5:5=1"},
    {15, 0, TIME CPU_5, "5:4=0 5:5=0"},
    {138, 0, TIME CPU_5 "01000000", "5:5=1"},
    {204, 0, TIME CPU_5 "01000000", "5:6=1"},
    {46, 0, CPU_5 "46000000", "5:9=70"},
    {47, 0, CPU_5 "46000000", "5:7=70"},
    {48, 0, CPU_5 "46000000", "5:8=70"},
    {37, 1, CPU_5 "47000000 01000000 00000000 00000000", ""},
    {121, 0, CPU_5 "01000000", "5:autonomy 1"},
    {0x1233, 2, "01000000 40060000 60090000 00000000 0600000000000000", "1:2=1600 2:2=1600"},
    {0x1236, 2, "46000000 00000000 0200000000000000", "1:8=70"},
};
/* clang-format on */

TEST(each_version_decodes_and_needs_every_byte)
{
    for (const struct raw_sample *one = raw_samples; one < raw_samples + COUNT_OF(raw_samples);
         one++) {
        enum etw_provider provider = one->id > 0x1000 ? ETW_KERNEL : ETW_PROCESSOR_POWER;
        assert_string_equal(in_words(decode_hex(provider, one->id, one->version, one->hex)),
                            one->words);
        assert_needs_every_byte(provider, one->id, one->version, one->hex);
    }
}

static void assert_fields(struct hwp_fields fields, unsigned min, unsigned max, unsigned desired,
                          unsigned epp, uint32_t window_us)
{
    assert_int_equal(fields.min, min);
    assert_int_equal(fields.max, max);
    assert_int_equal(fields.desired, desired);
    assert_int_equal(fields.epp, epp);
    assert_int_equal(fields.window_us, window_us);
}

TEST(registers)
{
    assert_fields(hwp_fields(0x80002f04), 4, 47, 0, 128, 0);
    assert_fields(hwp_fields(0x19e80142f04), 4, 47, 20, 128, 30000);
    assert_fields(hwp_fields(0x7ff00000000), 0, 0, 0, 0, 1270000000);
    assert_fields(hwp_amd_fields(0x80640fa6), 15, 166, 100, 128, 0);
    assert_int_equal(hwp_in_force(0x80002f04, 0x1ff001408), 0x80002f04);
    assert_int_equal(hwp_in_force(0x40080002f04, 0x1ff001408), 0x401ff001408);
    assert_int_equal(hwp_in_force(0x9000040080002f04, 0x1ff001408), 0x9000040180001404);

    struct event intel = {0}, amd = {0};
    hwp_read_capability(MSR_HWP_CAPABILITIES, 0x010c142f, &intel);
    hwp_read_capability(MSR_AMD_CAPABILITY, 0x2f140c01, &amd);
    assert_int_equal(intel.capability.lowest, 1);
    assert_int_equal(intel.capability.efficient, 12);
    assert_int_equal(intel.capability.nominal, 20);
    assert_int_equal(intel.capability.highest, 47);
    assert_memory_equal(intel.words, amd.words, sizeof amd.words);
}

RUN_TESTS(T(each_version_decodes_and_needs_every_byte), T(registers))
