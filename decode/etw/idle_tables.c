#include "decode/etw/idle_tables.h"

#include "decode/etw/hwp.h"
#include "decode/support/text.h"

enum {
    STATE_FLAG_COUNT = 7,
    ACPI_ADDRESS_BYTES = 12,
    PROCESSOR_BUCKETS = 16,
    PLATFORM_BUCKETS = 26,
    BUCKET_BYTES = 24,
    PROCESSOR_ACCOUNT_BYTES = 32 + PROCESSOR_BUCKETS * BUCKET_BYTES,
    SELECTION_COUNTER_BYTES = 80,
};

/* Event 67 */
bool etw_decode_idle_states(struct payload *payload)
{
    struct reader *bytes = &payload->bytes;
    unsigned cpu;
    if (!payload_read_cpu(payload, &cpu))
        return false;
    read_skip(bytes, 4);
    uint32_t count = read_u32(bytes);
    for (uint32_t i = 0; payload->record->version >= 1 && i < count && !bytes->overrun; i++) {
        struct event fact = payload_fact(payload, FACT_IDLE_STATE, cpu);
        fact.state.index = state_index(i);
        fact.state.latency_ns = to_ns(read_u32(bytes), WINDOWS_UNIT_NS);
        fact.state.break_even_ns = to_ns(read_u32(bytes), WINDOWS_UNIT_NS);
        fact.state.type = read_u8(bytes);
        for (unsigned flag = 0; flag < STATE_FLAG_COUNT; flag++)
            if (read_u32(bytes) > 1)
                return false;
        char name[64];
        text_read_utf16(bytes, name, sizeof name);
        if (i < STATE_LIMIT)
            fact_put(&payload->out->facts, &fact, strcmp(name, "<unspecified>") ? name : "");
    }
    return true;
}

/* Event 44 */
bool etw_decode_firmware_states(struct payload *payload)
{
    struct reader *bytes = &payload->bytes;
    unsigned cpu;
    if (!payload_read_cpu(payload, &cpu))
        return false;
    read_skip(bytes, 8);
    uint32_t count = read_u32(bytes);
    for (uint32_t i = 0; i < count && !bytes->overrun; i++) {
        struct event fact = payload_fact(payload, FACT_FIRMWARE_STATE, cpu);
        read_skip(bytes, ACPI_ADDRESS_BYTES);
        fact.firmware.index = state_index(i);
        fact.firmware.type = read_u8(bytes);
        fact.firmware.power_mw = read_u32(bytes);
        fact.firmware.latency_ns = to_ns(read_u16(bytes), NS_PER_US);
        if (i < STATE_LIMIT)
            fact_put(&payload->out->facts, &fact, NULL);
    }
    return true;
}

/* Event 82. The last limit is all ones, for "unbounded", and is left out. */
bool etw_decode_bucket_limits(struct payload *payload)
{
    int64_t limits_ns[BUCKET_LIMIT_COUNT];
    uint8_t count = 0;
    for (uint32_t left = read_u32(&payload->bytes); left > 0; left--) {
        uint64_t limit = read_u64(&payload->bytes);
        int64_t limit_ns = to_ns(limit, WINDOWS_UNIT_NS);
        if (limit == UINT64_MAX)
            continue;
        if (count == BUCKET_LIMIT_COUNT || limit_ns <= (count ? limits_ns[count - 1] : 0))
            return false;
        limits_ns[count++] = limit_ns;
    }
    for (uint8_t i = 0; i < count; i++) {
        struct event fact = payload_fact(payload, FACT_BUCKET_LIMIT, 0);
        fact.bucket.index = i;
        fact.bucket.count = count;
        fact.bucket.limit_ns = limits_ns[i];
        fact_put(&payload->out->facts, &fact, NULL);
    }
    return true;
}

static void put_account(struct payload *payload, const struct event *account, struct reader *bytes,
                        uint8_t bucket_count)
{
    struct reader buckets = read_part(bytes, (size_t)bucket_count * BUCKET_BYTES);
    if (account->account.state == STATE_NONE)
        return;
    fact_put(&payload->out->facts, account, NULL);
    for (uint8_t i = 0; i < bucket_count; i++) {
        struct event fact = payload_fact(payload, FACT_ACCOUNT_BUCKET, account->cpu);
        fact.account_bucket.state = account->account.state;
        fact.account_bucket.bucket = i;
        fact.account_bucket.total_ns = to_ns(read_u64(&buckets), NS_PER_US);
        read_skip(&buckets, 8);
        fact.account_bucket.count = read_u32(&buckets);
        read_skip(&buckets, 4);
        if (fact.account_bucket.count > 0)
            fact_put(&payload->out->facts, &fact, NULL);
    }
}

/* The records' size is known for one version only. For the others, ending exactly is the proof. */
static bool ends_as_expected(struct payload *payload, uint8_t proven_version)
{
    return payload->record->version == proven_version || payload->bytes.left == 0;
}

/* Event 19. The processor comes after its records. */
bool etw_decode_idle_accounting(struct payload *payload)
{
    struct reader *bytes = &payload->bytes;
    uint32_t count = read_u32(bytes);
    read_skip(bytes, 20);
    struct reader records = read_part(bytes, (uint64_t)count * PROCESSOR_ACCOUNT_BYTES);
    unsigned cpu;
    if (!payload_read_cpu(payload, &cpu))
        return false;
    if (payload->record->version >= 1)
        read_skip(bytes, 8);
    if (payload->record->version >= 2)
        read_skip(bytes, (uint64_t)read_u32(bytes) * SELECTION_COUNTER_BYTES);

    for (uint32_t i = 0; records.left > 0; i++) {
        struct event fact = payload_fact(payload, FACT_ACCOUNT, cpu);
        fact.account.state = state_index(i);
        fact.account.total_ns = to_ns(read_u64(&records), NS_PER_US);
        fact.account.transitions = read_u32(&records);
        fact.account.failed = read_u32(&records);
        fact.account.beyond = read_u32(&records);
        read_skip(&records, 12);
        put_account(payload, &fact, &records, PROCESSOR_BUCKETS);
    }
    return ends_as_expected(payload, 2);
}

/* Event 72 */
bool etw_decode_platform_accounting(struct payload *payload)
{
    struct reader *bytes = &payload->bytes;
    uint32_t count = read_u32(bytes);
    read_skip(bytes, 28);
    for (uint32_t i = 0; i < count && !bytes->overrun; i++) {
        struct event fact = payload_fact(payload, FACT_ACCOUNT, CPU_PLATFORM);
        fact.account.state = state_index(i);
        fact.account.transitions = read_u32(bytes);
        fact.account.failed = read_u32(bytes);
        read_skip(bytes, 12);
        fact.account.beyond = read_u32(bytes);
        fact.account.total_ns = to_ns(read_u64(bytes), NS_PER_US);
        read_skip(bytes, 8);
        put_account(payload, &fact, bytes, PLATFORM_BUCKETS);
    }
    read_skip(bytes, 3); /* a dummy processor number */
    if (payload->record->version >= 1)
        read_skip(bytes, (uint64_t)read_u32(bytes) * SELECTION_COUNTER_BYTES);
    if (payload->record->version >= 2)
        read_skip(bytes, 8);
    return ends_as_expected(payload, 1);
}

/* Event 91 */
bool etw_decode_veto_name(struct payload *payload)
{
    char name[128];
    struct event fact = payload_fact(payload, FACT_VETO_NAME, 0);
    fact.veto.reason = read_u32(&payload->bytes);
    text_read_utf16(&payload->bytes, name, sizeof name);
    fact_put(&payload->out->facts, &fact, name);
    return true;
}

/* Event 56 */
bool etw_decode_power_summary(struct payload *payload)
{
    static const char *const idle_kinds[] = {"none", "ACPI C-states", "power engine plug-in",
                                             "micro-PEP", "ACPI LPI"};
    unsigned cpu;
    if (!payload_read_cpu(payload, &cpu))
        return may_name_hypervisor_cpu(payload);
    read_skip(&payload->bytes, 4);
    uint32_t idle_kind = read_u32(&payload->bytes), nominal_mhz = read_u32(&payload->bytes);
    read_skip(&payload->bytes, 12);
    uint32_t implementation = read_u32(&payload->bytes);
    etw_event_about(payload, EVENT_SETUP, cpu)->setup.implementation =
        (uint8_t)(MIN(implementation, UINT8_MAX - 1) + 1);
    etw_put_nominal(payload, cpu, nominal_mhz);
    struct event fact = payload_fact(payload, FACT_IDLE_DRIVER, 0);
    if (idle_kind < COUNT_OF(idle_kinds))
        fact_put(&payload->out->facts, &fact, idle_kinds[idle_kind]);
    return true;
}
