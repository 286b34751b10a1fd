/* The answers of energy meters. */
#include "decode/power/emi.h"
#include "tests/support/check.h"

#include <math.h>

#define ZEROS_24 "000000000000000000000000 000000000000000000000000"
/* "Acme", a model of 16 letters without a NUL, and the revision. */
#define HARDWARE                                                                                   \
    "410063006d006500" ZEROS_24 "4d004d004d004d004d004d004d004d00"                                 \
    "4d004d004d004d004d004d004d005a00 0301"
#define VERSION_1 "00000000" HARDWARE "0800 530059005300 0000"
/* "AB", which leaves the next one unaligned; "C" in unit 1, without a NUL; a lone surrogate, an
 * escape and half a character; and no name. */
#define VERSION_2                                                                                  \
    HARDWARE "0400  00000000 0600 410042000000  01000000 0200 4300  00000000 0500 00d81b0044"      \
             "00000000 0000"

static bool read_hex(const char *hex, size_t missing, unsigned version, struct emi_metadata *out)
{
    struct bytes bytes = {0};
    put_hex(&bytes, hex);
    bool fits = emi_read_metadata(reader_of(bytes.items, bytes.count - MIN(missing, bytes.count)),
                                  version, out);
    ARRAY_FREE(&bytes);
    return fits;
}

TEST(version_1_has_one_channel)
{
    struct emi_metadata metadata;
    assert_true(read_hex(VERSION_1, 0, 1, &metadata));
    assert_string_equal(metadata.maker, "Acme");
    assert_string_equal(metadata.model, "MMMMMMMMMMMMMMMZ");
    assert_int_equal(metadata.channels.count, 1);
    assert_string_equal(metadata.channels.items[0].name, "SYS");
    assert_true(metadata.channels.items[0].has_known_unit);
    ARRAY_FREE(&metadata.channels);
}

TEST(the_channels_of_version_2_follow_without_padding)
{
    static const char *const names[] = {"AB", "C", "\xef\xbf\xbd\x1b", "unnamed"};
    struct emi_metadata metadata;
    assert_true(read_hex(VERSION_2, 0, 2, &metadata));
    assert_string_equal(metadata.maker, "Acme");
    assert_int_equal(metadata.channels.count, COUNT_OF(names));
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        assert_string_equal(metadata.channels.items[i].zone_name, names[i]);
        assert_int_equal(metadata.channels.items[i].has_known_unit, i != 1);
    }
    ARRAY_FREE(&metadata.channels);
}

TEST(metadata_that_are_cut_or_of_another_version_give_no_channel)
{
    struct emi_metadata metadata;
    for (size_t missing = 1; missing < 120; missing++) {
        assert_false(read_hex(VERSION_1, missing, 1, &metadata));
        assert_false(read_hex(VERSION_2, missing, 2, &metadata));
        assert_int_equal(metadata.channels.count, 0);
    }
    assert_false(read_hex(VERSION_2, 0, 3, &metadata));
    assert_false(read_hex(HARDWARE "ffff 00000000 ffff 4100", 0, 2, &metadata));
}

static struct emi_channel channel_named(const char *name)
{
    struct bytes bytes = {0};
    struct emi_metadata metadata;
    put_hex(&bytes, HARDWARE "0100 00000000");
    bytes_put_integer(&bytes, 2 * strlen(name), 2);
    for (; *name; name++)
        bytes_put_integer(&bytes, (uint8_t)*name, 2);
    assert_true(emi_read_metadata(bytes_reader(&bytes), 2, &metadata));
    struct emi_channel channel = metadata.channels.items[0];
    ARRAY_FREE(&metadata.channels);
    ARRAY_FREE(&bytes);
    return channel;
}

TEST(only_the_names_of_rapl_give_a_kind)
{
    static const struct {
        const char *name, *zone_name; /* the second is NULL where it is the same */
        enum zone_kind kind;
        int package;
    } cases[] = {
        {"RAPL_Package0_PKG", "package-0", ZONE_PACKAGE, 0},
        {"rapl_package012_pkg", "package-12", ZONE_PACKAGE, 12},
        {"RAPL_Package1_PP0", "package-1/core", ZONE_CORES, 1},
        {"RAPL_Package0_PP1", "package-0/uncore", ZONE_GRAPHICS, 0},
        {"RAPL_Package0_DRAM", "package-0/dram", ZONE_MEMORY, 0},
        {"RAPL_Package0_Core7_CORE", NULL, ZONE_OTHER, 0},
        {"RAPL_Package0_PKG2", NULL, ZONE_OTHER, 0},
        {"RAPL_Package_PKG", NULL, ZONE_OTHER, -1},
        {"RAPL_Package4294967296_PKG", NULL, ZONE_OTHER, -1},
        {"RAPL", NULL, ZONE_OTHER, -1},
        {"Current Socket Energy", NULL, ZONE_OTHER, -1},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct emi_channel channel = channel_named(cases[i].name);
        assert_string_equal(channel.zone_name,
                            cases[i].zone_name ? cases[i].zone_name : cases[i].name);
        assert_int_equal(channel.kind, cases[i].kind);
        assert_int_equal(channel.package, cases[i].package);
        assert_int_equal(channel.is_of_one_core, strstr(cases[i].name, "_Core7") != NULL);
    }
}

TEST(a_long_name_is_cut)
{
    char name[3 * EMI_NAME_BYTES] = "";
    memset(name, 'x', sizeof name - 1);
    struct emi_channel channel = channel_named(name);
    assert_in_range(strlen(channel.zone_name), EMI_NAME_BYTES / 2, EMI_NAME_BYTES - 1);
}

TEST(a_measurement_holds_an_energy_and_a_time_for_each_channel)
{
    struct bytes bytes = {0};
    put_hex(&bytes, "0102030405060708 8096980000000000  0900000000000000 80969800");
    struct reader measurement = bytes_reader(&bytes);
    struct emi_sample sample = emi_read_sample(&measurement, 5);
    assert_true(sample.is_known && sample.energy_pwh == UINT64_C(0x0807060504030201));
    assert_true(sample.stamp == 10000000 && sample.time_ns == 5);
    assert_false(emi_read_sample(&measurement, 5).is_known);
    ARRAY_FREE(&bytes);
}

/* A microwatt-hour is 3.6 mJ. The energy is too large for a double to tell a few of them apart. */
static struct emi_sample sample_of(uint64_t energy_uwh, uint64_t stamp_ms, int64_t time_ms)
{
    return (struct emi_sample){true, (UINT64_C(1) << 63) + energy_uwh * 1000000, stamp_ms * 10000,
                               time_ms * NS_PER_MS};
}

static void assert_joules(struct emi_sample last, struct emi_sample next, double expected)
{
    double joules = emi_joules_between(last, next);
    assert_true(is_unknown(expected) ? is_unknown(joules) : fabs(joules - expected) < 1e-12);
}

TEST(the_stamps_give_the_rate)
{
    struct emi_sample last = sample_of(500, 70000, 1000);
    assert_joules(last, sample_of(1500, 71000, 2000), 3.6);
    assert_joules(last, sample_of(1500, 70500, 2000), 7.2);
    assert_joules(last, sample_of(501, 70000, 1001), 0.0036);
    assert_joules(last, sample_of(500, 71000, 2000), 0);
}

TEST(a_reset_a_jump_of_the_clock_and_a_meter_that_stands_still_are_unknown)
{
    struct emi_sample last = sample_of(500, 70000, 1000), none = {.time_ns = NS_PER_S};
    assert_joules(last, sample_of(499, 71000, 2000), NAN);
    assert_joules(last, sample_of(1500, 69000, 2000), NAN);
    assert_joules(last, sample_of(1500, 3671000, 2000), NAN);
    assert_joules(none, sample_of(1500, 1000, 2000), NAN);
    assert_joules(last, none, NAN);
    assert_true(emi_is_repeat(last, sample_of(500, 70000, 2000)));
    assert_false(emi_is_repeat(last, sample_of(500, 71000, 2000)));
    assert_false(emi_is_repeat(last, sample_of(500, 70000, 20000)));
    assert_joules(last, sample_of(500, 70000, 20000), NAN);
}

RUN_TESTS(T(version_1_has_one_channel), T(the_channels_of_version_2_follow_without_padding),
          T(metadata_that_are_cut_or_of_another_version_give_no_channel),
          T(only_the_names_of_rapl_give_a_kind), T(a_long_name_is_cut),
          T(a_measurement_holds_an_energy_and_a_time_for_each_channel), T(the_stamps_give_the_rate),
          T(a_reset_a_jump_of_the_clock_and_a_meter_that_stands_still_are_unknown))
