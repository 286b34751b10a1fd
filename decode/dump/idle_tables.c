#include "decode/dump/idle_tables.h"

#include "decode/dump/describe.h"
#include "decode/dump/memory.h"
#include "decode/dump/reading.h"
#include "decode/etw/record.h"

enum {
    UNIT_NS = 100,
    UNITS_PER_S = 10000000,
    BUCKET_COUNT = 26,
    BUCKET_BYTES = 0x20,
    BUCKET_PERIODS = 0x18,
    LIMIT_BYTES = 0x18, /* in counter ticks, then in units, then a name */
    LIMITS_BYTES = BUCKET_COUNT * LIMIT_BYTES,
    FIRST_LIMIT_UNITS = 1000,
    TIME_IN_TICKS = 0,
    TIME_IN_UNITS = 1,
    SCAN_STEP_BYTES = DUMP_PAGE_BYTES,
};

#define SCAN_LIMIT_BYTES (64 * MIB)

static struct object power_table(const struct kernel *kernel, struct object prcb,
                                 enum kernel_field field)
{
    return kernel_follow(kernel, kernel_member(kernel, prcb, PRCB_POWER), field);
}

static unsigned read_state_count(const struct kernel *kernel, struct object table,
                                 enum kernel_field field)
{
    enum { ABSURD_COUNT = 256 };
    uint64_t count;
    kernel_read(kernel, table, field, 4, &count);
    if (count < ABSURD_COUNT)
        return (unsigned)MIN(count, STATE_LIMIT);
    dump_damaged(kernel->dump, "A table of idle states has an absurd count, and is left out.");
    return 0;
}

static uint64_t limit_units(const uint8_t *table, size_t bucket)
{
    return load_u64(table + bucket * LIMIT_BYTES + 8);
}

static bool is_table_of_limits(const uint8_t *table)
{
    for (size_t i = 1; i < BUCKET_COUNT; i++)
        if (limit_units(table, i) <= limit_units(table, i - 1))
            return false;
    return limit_units(table, BUCKET_COUNT - 1) == UINT64_MAX &&
           to_ns(limit_units(table, BUCKET_COUNT - 2), UNIT_NS) < TIME_LIMIT_NS;
}

/* Nothing points at PpmIdleIntervalLimits, so without symbols it is known by its shape: 26 rising
 * limits in the kernel's image, from 100 microseconds to "none". */
static bool find_limits(struct dump *dump, uint8_t table[LIMITS_BYTES])
{
    uint8_t step[SCAN_STEP_BYTES];
    if (dump->modules.count == 0)
        return false;
    const struct module *image = &dump->modules.items[0];
    for (uint64_t done = 0; done < MIN(image->size, SCAN_LIMIT_BYTES); done += sizeof step) {
        size_t size = dump_read(dump, image->base + done, step, sizeof step);
        for (size_t at = 0; at + 8 <= size; at += 8)
            if (load_u64(step + at) == FIRST_LIMIT_UNITS &&
                dump_read_all(dump, image->base + done + at - 8, table, LIMITS_BYTES) &&
                is_table_of_limits(table))
                return true;
    }
    return false;
}

static bool has_accounting(const struct kernel *kernel)
{
    ARRAY_EACH (prcb, &kernel->prcbs)
        if (read_state_count(kernel, power_table(kernel, *prcb, POWER_ACCOUNTING),
                             ACCOUNTING_COUNT))
            return true;
    return false;
}

void dump_describe_bucket_limits(struct kernel *kernel, struct bytes *facts)
{
    uint8_t table[LIMITS_BYTES];
    if (!has_accounting(kernel) || !find_limits(kernel->dump, table))
        return;
    for (uint8_t i = 0; i < BUCKET_COUNT - 1; i++) {
        struct event fact = event_make(FACT_BUCKET_LIMIT, 0, 0);
        fact.bucket.index = i;
        fact.bucket.count = BUCKET_COUNT - 1;
        fact.bucket.limit_ns = to_ns(limit_units(table, i), UNIT_NS);
        fact_put(facts, &fact, NULL);
    }
    uint64_t longest_ticks = load_u64(table + (BUCKET_COUNT - 2) * LIMIT_BYTES);
    if (kernel->counter_hz == 0 && longest_ticks < UINT64_MAX / UNITS_PER_S)
        kernel->counter_hz = longest_ticks * UNITS_PER_S / limit_units(table, BUCKET_COUNT - 2);
}

static bool describe_state(const struct kernel *kernel, struct object state, unsigned cpu,
                           uint8_t index, struct bytes *facts)
{
    uint64_t latency, break_even, power, type;
    char name[PATH_BYTES];
    if (!kernel_read(kernel, state, STATE_LATENCY, 4, &latency) ||
        !kernel_read(kernel, state, STATE_BREAK_EVEN, 4, &break_even))
        return false;
    kernel_read(kernel, state, STATE_POWER, 4, &power);
    kernel_read(kernel, state, STATE_TYPE, 1, &type);
    dump_read_string(kernel->dump, kernel_member(kernel, state, STATE_NAME).at, name);

    struct event fact = event_make(FACT_IDLE_STATE, cpu, 0);
    fact.state.index = index;
    fact.state.type = (uint8_t)type;
    fact.state.latency_ns = to_ns(latency, UNIT_NS);
    fact.state.break_even_ns = to_ns(break_even, UNIT_NS);
    fact_put(facts, &fact, strcmp(name, "<unspecified>") ? name : "");
    fact = event_make(FACT_FIRMWARE_STATE, cpu, 0);
    fact.firmware.index = index;
    fact.firmware.power_mw = (uint32_t)power;
    fact.firmware.latency_ns = to_ns(latency, UNIT_NS);
    fact_put(facts, &fact, NULL);
    return true;
}

static int64_t length_ns(uint64_t ticks, uint64_t ticks_per_s)
{
    if (ticks_per_s == 0 || ticks_per_s > ETW_TICKS_PER_S_LIMIT)
        return TIME_LIMIT_NS;
    return etw_clock_ns(&(struct etw_clock){0, ticks_per_s}, ticks);
}

static bool describe_account(const struct kernel *kernel, struct object account, unsigned cpu,
                             uint8_t state, uint64_t ticks_per_s, struct bytes *facts)
{
    uint8_t buckets[BUCKET_COUNT * BUCKET_BYTES];
    uint64_t total, successes, failures, off_scale;
    if (!kernel_read(kernel, account, ACCOUNT_TOTAL, 8, &total) ||
        !kernel_read(kernel, account, ACCOUNT_SUCCESSES, 4, &successes) ||
        !kernel_read(kernel, account, ACCOUNT_FAILURES, 4, &failures) ||
        !kernel_read(kernel, account, ACCOUNT_OFF_SCALE, 4, &off_scale) ||
        !kernel_object_read(kernel->dump, kernel_member(kernel, account, ACCOUNT_BUCKETS), buckets,
                            sizeof buckets))
        return false;
    struct event fact = event_make(FACT_ACCOUNT, cpu, 0);
    fact.account.state = state;
    fact.account.transitions = (uint32_t)successes;
    fact.account.failed = (uint32_t)failures;
    fact.account.beyond = (uint32_t)off_scale;
    fact.account.total_ns = length_ns(total, ticks_per_s);
    fact_put(facts, &fact, NULL);
    for (uint8_t i = 0; i < BUCKET_COUNT; i++) {
        fact = event_make(FACT_ACCOUNT_BUCKET, cpu, 0);
        fact.account_bucket.state = state;
        fact.account_bucket.bucket = i;
        fact.account_bucket.count = load_u32(buckets + i * BUCKET_BYTES + BUCKET_PERIODS);
        fact.account_bucket.total_ns = length_ns(load_u64(buckets + i * BUCKET_BYTES), ticks_per_s);
        if (fact.account_bucket.count > 0)
            fact_put(facts, &fact, NULL);
    }
    return true;
}

bool dump_describe_idle_tables(const struct kernel *kernel, unsigned cpu, struct bytes *facts)
{
    struct object states = power_table(kernel, kernel->prcbs.items[cpu], POWER_STATES);
    struct object array = kernel_member(kernel, states, STATES_ARRAY);
    unsigned count = read_state_count(kernel, states, STATES_COUNT);
    bool found = false;
    for (uint8_t i = 0; i < count; i++)
        found |=
            describe_state(kernel, kernel_element(kernel, array, STATE_BYTES, i), cpu, i, facts);

    struct object accounting = power_table(kernel, kernel->prcbs.items[cpu], POWER_ACCOUNTING);
    uint64_t unit, ticks_per_s = 0;
    if (kernel_read(kernel, accounting, ACCOUNTING_TIME_UNIT, 4, &unit))
        ticks_per_s = unit == TIME_IN_TICKS   ? kernel->counter_hz
                      : unit == TIME_IN_UNITS ? UNITS_PER_S
                                              : 0;
    array = kernel_member(kernel, accounting, ACCOUNTING_ARRAY);
    count = read_state_count(kernel, accounting, ACCOUNTING_COUNT);
    for (uint8_t i = 0; i < count; i++)
        found |= describe_account(kernel, kernel_element(kernel, array, ACCOUNT_BYTES, i), cpu, i,
                                  ticks_per_s, facts);
    return found;
}
