/* An energy meter's answers: the same bytes as metadata of both versions, and as measurements. */
#include "tests/fuzz/harness.h"

#include "decode/power/emi.h"

void fuzz(const struct bytes *input)
{
    struct reader bytes = bytes_reader(input);
    for (unsigned version = 1; version <= 2; version++) {
        struct emi_metadata metadata;
        emi_read_metadata(bytes, version, &metadata);
        ARRAY_FREE(&metadata.channels);
    }
    for (struct emi_sample last = {0}; !bytes.overrun;) {
        struct emi_sample next = emi_read_sample(&bytes, last.time_ns + NS_PER_S);
        if (!emi_is_repeat(last, next) && emi_joules_between(last, next) < 0)
            abort();
        last = next;
    }
}

void plant_seeds(void)
{
    static const char *const names[] = {"RAPL_Package0_PKG", "RAPL_Package0_Core1_CORE"};
    enum { HARDWARE_BYTES = 66 };
    struct bytes seed = {0};
    memset(bytes_put_space(&seed, HARDWARE_BYTES), 'a', HARDWARE_BYTES);
    bytes_put_integer(&seed, COUNT_OF(names), 2);
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        bytes_put_integer(&seed, (uint64_t)(2 * strlen(names[i])) << 32, 6);
        for (const char *letter = names[i]; *letter; letter++)
            bytes_put_integer(&seed, (uint8_t)*letter, 2);
    }
    plant(seed);
}
