/* Every number that reaches a recording, written out again. A failure here means that old
 * recordings would be misread: put the number back. Only ever add to these lists. */
#include "decode/dump/items.h"
#include "decode/fact.h"
#include "decode/gauge.h"
#include "decode/heap/vocabulary.h"
#include "decode/pt/blob.h"
#include "decode/schema.h"
#include "tests/support/check.h"
#include "views/model/gauges/stretches.h"
#include "views/model/summary.h"

#include <string.h>

/* So this file does not compile while an enumeration has a value that its list lacks. */
#pragma GCC diagnostic error "-Wswitch"
#pragma GCC diagnostic ignored "-Wimplicit-fallthrough"

/* Starts at the case of `first`, and falls through all the others. A switch on a constant would not
 * be checked for missing cases. */
#define EACH_VALUE(type, first) switch ((volatile __typeof__(type)){first})
/* clang-format off */
#define IS(name, number) case name: check_number(#name, name, number)
#define NOT_STORED(name) case name: (void)#name
/* clang-format on */

static void check_number(const char *name, int64_t value, int64_t stored)
{
    if (value != stored)
        fail_msg("%s is %d, but recordings have it as %d", name, (int)value, (int)stored);
}

TEST(kinds_keep_their_numbers)
{
    EACH_VALUE (enum event_kind, EVENT_CPU_STATE) {
        IS(EVENT_CPU_STATE, 1);
        IS(EVENT_IDLE_ENTER, 2);
        IS(EVENT_IDLE_EXIT, 3);
        IS(EVENT_LOSS, 4);
        IS(EVENT_IDLE_SAMPLE, 5);
        IS(EVENT_IDLE_TARGET, 6);
        IS(EVENT_IDLE_SELECTION, 7);
        IS(EVENT_IDLE_VETO, 8);
        IS(EVENT_COORDINATED_IDLE, 10);
        IS(EVENT_EXIT_LATENCY, 11);
        IS(EVENT_DEEP_IDLE, 12);
        IS(EVENT_DEEP_IDLE_FIELD, 13);
        IS(EVENT_INTERRUPT, 15);
        IS(EVENT_SILENCE, 16);
        IS(EVENT_HWP_REQUEST, 24);
        IS(EVENT_HWP_DOMAIN_REQUEST, 25);
        IS(EVENT_MEASURE, 26);
        IS(EVENT_UTILITY, 27);
        IS(EVENT_CONCURRENCY, 28);
        IS(EVENT_MEMORY_SAMPLE, 32);
        IS(EVENT_MEMORY_VALUE, 33);
        IS(EVENT_GAUGE, 34);
        IS(EVENT_RUN, 35);
        IS(EVENT_USAGE, 36);
        IS(EVENT_BUSY_PART, 37);
        IS(EVENT_STACK_COUNT, 38);
        IS(EVENT_GAUGE_MEAN, 39);
        IS(EVENT_BATTERY, 40);
        IS(FACT_CAPTURE, 64);
        IS(FACT_BASIS, 65);
        IS(FACT_COUNTS, 66);
        IS(FACT_NOTE, 67);
        IS(FACT_CPU, 68);
        IS(FACT_CPU_NUMBER, 69);
        IS(FACT_CPU_CLASS, 70);
        IS(FACT_CPU_MODEL, 71);
        IS(FACT_IDLE_DRIVER, 72);
        IS(FACT_IDLE_STATE, 73);
        IS(FACT_FIRMWARE_STATE, 74);
        IS(FACT_BUCKET_LIMIT, 75);
        IS(FACT_VETO_NAME, 76);
        IS(FACT_ACCOUNT, 77);
        IS(FACT_ACCOUNT_BUCKET, 78);
        IS(FACT_DEEP_IDLE_NAME, 79);
        IS(FACT_PROCESS, 80);
        IS(FACT_THREAD, 81);
        IS(FACT_IMAGE, 82);
        IS(FACT_MARK, 83);
        IS(FACT_SYMBOL, 84);
        IS(FACT_WAKER, 85);
        IS(FACT_ROUTINE, 86);
        IS(FACT_ROUTINE_NAME, 87);
        IS(FACT_EVIDENCE, 88);
        IS(FACT_OWN_PROCESS, 89);
        IS(FACT_DUMP, 90);
        IS(FACT_HWP, 91);
        IS(FACT_NOMINAL, 92);
        IS(FACT_CAPABILITY, 93);
        IS(FACT_DOMAIN, 94);
        IS(FACT_CONCURRENCY, 95);
        IS(FACT_LONG_CAP, 96);
        IS(FACT_HEAP_TARGET, 97);
        IS(FACT_HEAP_STACK, 98);
        IS(FACT_SUSPENSION, 99);
        IS(FACT_EPP_VALUES, 100);
        IS(FACT_INLINED, 101);
        IS(FACT_MODULE, 102);
        IS(FACT_RUNNING, 103);
        IS(FACT_THREAD_STACK, 104);
        IS(FACT_STACK_TARGET, 105);
        IS(FACT_CALLERS, 106);
        IS(FACT_PAST_TAKING, 107);
        IS(FACT_ZONE, 108);
        IS(FACT_WATTS_BASIS, 109);
        NOT_STORED(EVENT_SWITCH);
        NOT_STORED(EVENT_SWITCH_REST);
        NOT_STORED(EVENT_RUNNER);
        NOT_STORED(EVENT_CPU_SAMPLE);
        NOT_STORED(EVENT_SAMPLE_INTERVAL);
        NOT_STORED(EVENT_PLATFORM_ENTER);
        NOT_STORED(EVENT_READY);
        NOT_STORED(EVENT_TIMER);
        NOT_STORED(EVENT_CLOCK_TICK);
        NOT_STORED(EVENT_IPI_SEND);
        NOT_STORED(EVENT_THREAD_START);
        NOT_STORED(EVENT_THREAD_NAME);
        NOT_STORED(EVENT_THREAD_END);
        NOT_STORED(EVENT_WALK);
        NOT_STORED(EVENT_THREAD_OWNER);
        NOT_STORED(EVENT_DRIVER_END);
        NOT_STORED(EVENT_FRAMEWORK_CALL);
        NOT_STORED(EVENT_REGISTER);
        NOT_STORED(EVENT_SETUP);
        NOT_STORED(EVENT_AUTONOMY);
        NOT_STORED(EVENT_SUSPEND);
        NOT_STORED(EVENT_RESUME);
        NOT_STORED(EVENT_ONE_IDLE_STATE);
        NOT_STORED(EVENT_KIND_LIMIT);
    }
}

TEST(idle_and_waker_values_keep_their_numbers)
{
    EACH_VALUE (enum lane_id, CPU_ALL) {
        IS(CPU_ALL, 8192);
        IS(CPU_PLATFORM, 8193);
        IS(LANE_MEMORY, 8194);
        NOT_STORED(LANE_LIMIT);
    }
    EACH_VALUE (enum activity, ACTIVITY_BUSY) {
        IS(ACTIVITY_BUSY, 0);
        IS(ACTIVITY_UNKNOWN, 1);
        IS(ACTIVITY_OFFLINE, 2);
        IS(ACTIVITY_IDLE, 3);
        IS(ACTIVITY_STATE, 4);
        NOT_STORED(ACTIVITY_COUNT);
    }
    EACH_VALUE (enum basis, BASIS_NONE) {
        IS(BASIS_NONE, 0);
        IS(BASIS_TRANSITIONS, 1);
        IS(BASIS_CONTEXT_SWITCHES, 2);
        IS(BASIS_COUNTERS, 3);
        IS(BASIS_SAMPLES, 4);
        NOT_STORED(BASIS_COUNT);
    }
    EACH_VALUE (enum system, SYSTEM_UNKNOWN) {
        IS(SYSTEM_UNKNOWN, 0);
        IS(SYSTEM_LINUX, 1);
        IS(SYSTEM_WINDOWS, 2);
    }
    EACH_VALUE (enum loss_cause, LOSS_DROPPED) {
        IS(LOSS_DROPPED, 0);
        IS(LOSS_BROKEN_CHAIN, 1);
        IS(LOSS_CUT, 2);
    }
    EACH_VALUE (enum cause, CAUSE_UNKNOWN) {
        IS(CAUSE_UNKNOWN, 0);
        IS(CAUSE_TIMER, 1);
        IS(CAUSE_THREAD, 2);
        IS(CAUSE_INTERRUPT, 3);
        IS(CAUSE_DPC, 4);
        IS(CAUSE_IPI, 5);
        IS(CAUSE_TICK, 6);
        NOT_STORED(CAUSE_COUNT);
    }
    EACH_VALUE (enum routine_kind, ROUTINE_CALLBACK) {
        IS(ROUTINE_CALLBACK, 0);
        IS(ROUTINE_DPC, 1);
        IS(ROUTINE_ISR, 2);
        IS(ROUTINE_IPI, 3);
        IS(ROUTINE_IRQ, 4);
        IS(ROUTINE_SOFTIRQ, 5);
        IS(ROUTINE_PASSIVE_ISR, 6);
        IS(ROUTINE_THREADED_DPC, 7);
        NOT_STORED(ROUTINE_KIND_COUNT);
    }
    EACH_VALUE (enum evidence_bit, EVIDENCE_SWITCHES) {
        IS(EVIDENCE_SWITCHES, 1);
        IS(EVIDENCE_READYING, 2);
        IS(EVIDENCE_TIMERS, 4);
        IS(EVIDENCE_INTERRUPTS, 8);
    }
    EACH_VALUE (enum idle_property, IDLE_EXPECTS_INTERRUPT) {
        IS(IDLE_EXPECTS_INTERRUPT, 1);
        IS(IDLE_CLOCK_OWNER, 8);
    }
    EACH_VALUE (enum note_topic, NOTE_NO_IDLE) {
        IS(NOTE_NO_IDLE, 0);
        IS(NOTE_STOPPED, 1);
        IS(NOTE_DAMAGED, 2);
        IS(NOTE_CUT, 3);
        IS(NOTE_LAYOUT, 4);
        IS(NOTE_DISAGREEMENT, 5);
        IS(NOTE_BROKEN_CHAIN, 6);
        IS(NOTE_FALLBACK, 7);
        IS(NOTE_PROVIDER, 8);
        IS(NOTE_FILE_DAMAGED, 9);
        IS(NOTE_FILE_CUT, 10);
        IS(NOTE_NO_WAKERS, 11);
        IS(NOTE_FEWER_CAUSES, 12);
        IS(NOTE_NO_HWP, 13);
        IS(NOTE_HEAP, 14);
        IS(NOTE_PT, 15);
        IS(NOTE_PT_IMPORT, 16);
        IS(NOTE_FILTERED, 17);
        IS(NOTE_NO_NAMES, 18);
        IS(NOTE_FILE_REST, 19);
        IS(NOTE_SYMBOL_FILES, 20);
        IS(NOTE_NO_RUNNING, 21);
        IS(NOTE_RUNNING, 22);
        IS(NOTE_STACKS, 23);
        IS(NOTE_STACKS_FULL, 24);
        IS(NOTE_NO_POWER, 25);
        IS(NOTE_NO_ENERGY, 26);
        IS(NOTE_NO_RESIDENCY, 27);
        IS(NOTE_NO_DELIVERED, 28);
        IS(NOTE_BATTERY, 29);
        IS(NOTE_NO_DISCHARGE, 30);
        NOT_STORED(NOTE_TOPIC_COUNT);
    }
    assert_int_equal(STATE_NONE, 255);
    assert_int_equal(ID_KIND_BITS, 3);
    assert_int_equal(ID_KIND_MASK, 7);
    assert_int_equal(ID_SERIAL_OTHERS, 0x7fffff);
    assert_int_equal(TIME_LIMIT_NS, 0x2000000000000000);
}

TEST(hwp_values_and_gauges_keep_their_numbers)
{
    EACH_VALUE (enum encoding, ENCODING_UNKNOWN) {
        IS(ENCODING_UNKNOWN, 0);
        IS(ENCODING_HWP, 1);
        IS(ENCODING_AMD_CPPC, 2);
        IS(ENCODING_CPPC_LEVEL, 3);
        IS(ENCODING_P_STATE, 4);
        IS(ENCODING_NONE, 5);
        NOT_STORED(ENCODING_COUNT);
    }
    EACH_VALUE (enum hwp_flag, HWP_HAS_RAW) {
        IS(HWP_HAS_RAW, 1);
        IS(HWP_AUTONOMOUS, 2);
        IS(HWP_NOT_AUTONOMOUS, 4);
        IS(HWP_INHERITS, 8);
        IS(HWP_IS_REGISTER, 16);
    }
    EACH_VALUE (enum measure, MEASURE_DELIVERED_PERCENT) {
        IS(MEASURE_DELIVERED_PERCENT, 0);
        IS(MEASURE_DELIVERED_MHZ, 1);
        IS(MEASURE_REQUESTED_MHZ, 2);
        IS(MEASURE_BUSY_CORES, 3);
        IS(MEASURE_PARKED, 4);
        IS(MEASURE_SOFT_PARKED, 5);
        IS(MEASURE_FORCE_PARKED, 6);
        IS(MEASURE_FIRMWARE_CAP_PERCENT, 7);
        IS(MEASURE_THERMAL_CAP_PERCENT, 8);
        IS(MEASURE_PLATFORM_CAP_PERCENT, 9);
        IS(MEASURE_DISABLED_STATES, 10);
        IS(MEASURE_LATENCY_LIMIT_US, 11);
        IS(MEASURE_OWN_LATENCY_LIMIT_US, 12);
        NOT_STORED(MEASURE_COUNT);
    }
    EACH_VALUE (enum epp_name, EPP_PERFORMANCE) {
        IS(EPP_PERFORMANCE, 0);
        IS(EPP_BALANCE_PERFORMANCE, 1);
        IS(EPP_BALANCE_POWER, 2);
        IS(EPP_POWER, 3);
        NOT_STORED(EPP_NAME_COUNT);
    }
    EACH_VALUE (enum gauge, GAUGE_INTERRUPTS) {
        IS(GAUGE_INTERRUPTS, 0);
        IS(GAUGE_SILENCE, 1);
        IS(GAUGE_MIN, 2);
        IS(GAUGE_MAX, 3);
        IS(GAUGE_DESIRED, 4);
        IS(GAUGE_EPP, 5);
        IS(GAUGE_WINDOW, 6);
        IS(GAUGE_DELIVERED, 7);
        IS(GAUGE_DELIVERED_MHZ, 8);
        IS(GAUGE_REQUESTED_MHZ, 9);
        IS(GAUGE_BUSY_CORES, 10);
        IS(GAUGE_UTILIZATION, 11);
        IS(GAUGE_UTILITY, 12);
        IS(GAUGE_PARKED, 13);
        IS(GAUGE_CAPPED, 14);
        IS(GAUGE_THROTTLED, 15);
        IS(GAUGE_WATTS, 16);
        IS(GAUGE_ZONE_WATTS, 17);
        IS(GAUGE_BATTERY_WATTS, 18);
        IS(GAUGE_CORE_C1, 19);
        IS(GAUGE_CORE_C3, 20);
        IS(GAUGE_CORE_C6, 21);
        IS(GAUGE_CORE_C7, 22);
        IS(GAUGE_PACKAGE_C2, 23);
        IS(GAUGE_PACKAGE_C3, 24);
        IS(GAUGE_PACKAGE_C6, 25);
        IS(GAUGE_PACKAGE_C7, 26);
        IS(GAUGE_PACKAGE_C8, 27);
        IS(GAUGE_PACKAGE_C9, 28);
        IS(GAUGE_PACKAGE_C10, 29);
    }
    EACH_VALUE (enum zone_kind, ZONE_OTHER) {
        IS(ZONE_OTHER, 0);
        IS(ZONE_PACKAGE, 1);
        IS(ZONE_CORES, 2);
        IS(ZONE_GRAPHICS, 3);
        IS(ZONE_MEMORY, 4);
        IS(ZONE_PLATFORM, 5);
        NOT_STORED(ZONE_KIND_COUNT);
    }
    EACH_VALUE (enum watts_basis, WATTS_NONE) {
        IS(WATTS_NONE, 0);
        IS(WATTS_PACKAGES, 1);
        IS(WATTS_PLATFORM, 2);
        IS(WATTS_ONLY_ZONE, 3);
        IS(WATTS_BATTERY, 4);
        NOT_STORED(WATTS_BASIS_COUNT);
    }
    EACH_VALUE (enum battery_status, BATTERY_ABSENT) {
        IS(BATTERY_ABSENT, 0);
        IS(BATTERY_UNKNOWN, 1);
        IS(BATTERY_DISCHARGING, 2);
        IS(BATTERY_CHARGING, 3);
        IS(BATTERY_NOT_CHARGING, 4);
        IS(BATTERY_FULL, 5);
        NOT_STORED(BATTERY_STATUS_COUNT);
    }
    assert_int_equal(MEASURE_WITHDRAWN, 0xffffffff);
    assert_int_equal(GAUGE_UNKNOWN, 0xffffffff);
    assert_int_equal(GAUGE_WHOLE, 1000000);
    assert_int_equal(gauge_series(0x12, 0x345), 0x34512);
}

TEST(heap_values_keep_their_numbers)
{
    EACH_VALUE (enum heap_method, HEAP_POLLED) {
        IS(HEAP_POLLED, 0);
        IS(HEAP_PRELOAD, 1);
        IS(HEAP_UPROBES, 2);
        IS(HEAP_ETW, 3);
        IS(HEAP_SNAPSHOTS, 4);
        NOT_STORED(HEAP_METHOD_COUNT);
    }
    EACH_VALUE (enum stack_kind, STACK_KIND_BLOCK) {
        IS(STACK_KIND_BLOCK, 0);
        IS(STACK_KIND_MAPPING, 1);
        NOT_STORED(STACK_KIND_COUNT);
    }
    EACH_VALUE (enum heap_state, HEAP_TRACING) {
        IS(HEAP_TRACING, 0);
        IS(HEAP_STOPPED, 1);
        IS(HEAP_ENDED, 2);
    }
    EACH_VALUE (enum heap_value_id, VALUE_TOTAL) {
        IS(VALUE_TOTAL, 0);
        IS(VALUE_RESERVED, 1);
        IS(STACK_NONE, 2);
        IS(STACK_OTHERS, 3);
        IS(STACK_FIRST, 4);
        IS(VALUE_OLDER, 0x7ffffffd);
        IS(VALUE_TRACER, 0x7fffffff);
    }
    assert_int_equal(TARGET_PRIVATE_MEMORY, 0);
    assert_int_equal(VALUE_SHARED_BIT, 0x80000000);
    assert_int_equal(COMPLETE_SAMPLE_NS, 10000000000);
}

TEST(dump_values_keep_their_numbers)
{
    EACH_VALUE (enum dump_format, DUMP_UNREADABLE) {
        IS(DUMP_UNREADABLE, 0);
        IS(DUMP_TRIAGE, 1);
        IS(DUMP_FULL, 2);
        IS(DUMP_BITMAP, 3);
        IS(DUMP_LIVE, 4);
        IS(DUMP_RANGES, 5);
        IS(DUMP_PROCESS, 6);
        NOT_STORED(DUMP_FORMAT_COUNT);
    }
    EACH_VALUE (enum dump_machine, MACHINE_OTHER) {
        IS(MACHINE_OTHER, 0);
        IS(MACHINE_X86, 1);
        IS(MACHINE_X64, 2);
        IS(MACHINE_ARM64, 3);
        NOT_STORED(MACHINE_COUNT);
    }
    EACH_VALUE (enum offset_origin, OFFSETS_KDBG) {
        IS(OFFSETS_KDBG, 0);
        IS(OFFSETS_TABLE, 1);
        IS(OFFSETS_SYMBOLS, 2);
        NOT_STORED(OFFSET_ORIGIN_COUNT);
    }
    EACH_VALUE (enum dump_item, ITEM_FORMAT) {
        IS(ITEM_FORMAT, 0);
        IS(ITEM_MACHINE, 1);
        IS(ITEM_BUILD, 2);
        IS(ITEM_CPU_COUNT, 3);
        IS(ITEM_UNIX_NS, 4);
        IS(ITEM_UPTIME_NS, 5);
        IS(ITEM_BUGCHECK, 6);
        IS(ITEM_PARAMETER, 7);
        IS(ITEM_CRASHING_CPU, 8);
        IS(ITEM_OFFSET_ORIGIN, 9);
        IS(ITEM_MAILBOXES_READ, 10);
        IS(ITEM_PID, 11);
        IS(ITEM_EXCEPTION_CODE, 12);
        IS(ITEM_EXCEPTION_ADDRESS, 13);
        IS(ITEM_EXCEPTION_TID, 14);
        IS(ITEM_EXCEPTION_IP, 15);
        IS(ITEM_MODULE_BASE, 16);
        IS(ITEM_MODULE_SIZE, 17);
        IS(ITEM_MODULE_TIMESTAMP, 18);
        IS(ITEM_MODULE_CHECKSUM, 19);
        IS(ITEM_THREAD_ID, 20);
        IS(ITEM_THREAD_IP, 21);
        IS(ITEM_SESSION_BUFFERS, 22);
        IS(ITEM_SESSION_RECORDS, 23);
        IS(ITEM_SESSION_ON_TIMELINE, 24);
        IS(ITEM_EXCEPTION_PARAMETER, 25);
        IS(ITEM_PARAMETER_OWNER, 26);
        IS(ITEM_STACK_END, 27);
        IS(ITEM_STACK_CPU, 28);
        IS(ITEM_STACK_TID, 29);
        IS(ITEM_STACK_PID, 30);
        IS(ITEM_STACK_OF_CRASH, 31);
        IS(ITEM_FRAME_FOUND_BY, 32);
        IS(ITEM_FRAME_IP, 33);
        IS(ITEM_FRAME_RETURN, 34);
        IS(ITEM_CURRENT_THREAD, 64);
        IS(ITEM_NEXT_THREAD, 65);
        IS(ITEM_IDLE_THREAD, 66);
        IS(ITEM_IP, 67);
        IS(ITEM_HALTED, 68);
        IS(ITEM_CLOCK_OWNER, 69);
        IS(ITEM_DEEP_IDLE, 70);
        IS(ITEM_PARKED, 71);
        IS(ITEM_TARGET_STATE, 72);
        IS(ITEM_IGNORED_FREEZE, 73);
        IS(ITEM_WAITS_FOR_IPI, 74);
        IS(ITEM_HAS_MAIL, 75);
        IS(ITEM_IPI_TARGETS, 76);
        IS(ITEM_WATCHDOG_TICKS, 77);
        IS(ITEM_WATCHDOG_PERIOD_TICKS, 78);
        IS(ITEM_SILENT_NS, 79);
        IS(ITEM_STACK_SAMPLES, 80);
        IS(ITEM_SAMPLES_WITH_MODULE, 81);
        IS(ITEM_SAMPLES_INNERMOST, 82);
        IS(ITEM_COMMONEST_SAMPLES, 83);
        IS(ITEM_COMMONEST_FRAME, 84);
        IS(ITEM_CURRENT_TID, 85);
        IS(ITEM_CURRENT_PID, 86);
    }
    EACH_VALUE (enum found_by, FOUND_BY_CONTEXT) {
        IS(FOUND_BY_CONTEXT, 0);
        IS(FOUND_BY_UNWINDING, 1);
        IS(FOUND_BY_SCANNING, 2);
        NOT_STORED(FOUND_BY_COUNT);
    }
    EACH_VALUE (enum stack_end, STACK_END_WHOLE) {
        IS(STACK_END_WHOLE, 0);
        IS(STACK_END_NO_MEMORY, 1);
        IS(STACK_END_TOO_DEEP, 2);
        IS(STACK_END_SCANNED, 3);
        NOT_STORED(STACK_END_COUNT);
    }
    assert_int_equal(DUMP_FRAME_LIMIT, 512);
    assert_int_equal(CPUS_PER_MASK, 64);
}

TEST(chunks_and_summaries_keep_their_numbers)
{
    EACH_VALUE (enum chunk_type, CHUNK_EVENTS) {
        IS(CHUNK_EVENTS, 1);
        IS(CHUNK_FACTS, 2);
        IS(CHUNK_SUMMARY, 3);
        IS(CHUNK_INDEX, 4);
        IS(CHUNK_END, 5);
        IS(CHUNK_BLOB, 6);
        NOT_STORED(CHUNK_TRACER);
    }
    EACH_VALUE (enum column_name, COLUMN_LANES) {
        IS(COLUMN_LANES, 0);
        IS(COLUMN_KINDS, 1);
        IS(COLUMN_TIME_LOW, 2);
        IS(COLUMN_IDLE_TIME_HIGH, 3);
        IS(COLUMN_OTHER_TIME_HIGH, 4);
        IS(COLUMN_FIELDS, 5);
        NOT_STORED(COLUMN_COUNT);
    }
    EACH_VALUE (enum blob_part, BLOB_HEAD) {
        IS(BLOB_HEAD, 1);
        IS(BLOB_MODULES, 2);
        IS(BLOB_FUNCTIONS, 3);
        IS(BLOB_CODE, 4);
        IS(BLOB_TRACE, 5);
        IS(BLOB_END, 6);
        IS(BLOB_IDENTITIES, 7);
        IS(BLOB_LINE_NAMES, 8);
        IS(BLOB_LINE_FRAMES, 9);
        IS(BLOB_LINE_RANGES, 10);
    }
    assert_int_equal(BLOB_REVISION, 64);
    EACH_VALUE (enum pt_origin, ORIGIN_HARDWARE) {
        IS(ORIGIN_HARDWARE, 0);
        IS(ORIGIN_STEPPED, 1);
    }
    EACH_VALUE (enum tally_kind, TALLY_TIME) {
        IS(TALLY_TIME, 0);
        IS(TALLY_PERIODS, 1);
        IS(TALLY_COUNTED_PERIODS, 2);
        IS(TALLY_FAILED, 3);
        IS(TALLY_EXPECTED, 4);
        IS(TALLY_WAKE_REASON, 5);
        IS(TALLY_CLOCK_OWNER, 6);
        IS(TALLY_TARGET, 7);
        IS(TALLY_SELECTION, 8);
        IS(TALLY_VETO, 9);
        IS(TALLY_DEEP_IDLE, 10);
        IS(TALLY_COORDINATED, 11);
        IS(TALLY_EXIT_LATENCY, 12);
        IS(TALLY_RETURN_LATENCY, 13);
        IS(TALLY_INTERRUPT, 14);
        IS(TALLY_SILENCE, 15);
        IS(TALLY_GAUGE, 16);
        IS(TALLY_REQUEST_CHANGE, 17);
        IS(TALLY_UTILITY, 18);
        IS(TALLY_SAMPLED_CONCURRENCY, 19);
        IS(TALLY_CONCURRENCY, 20);
        IS(TALLY_WAKER, 21);
        IS(TALLY_TIMER_PERIOD, 22);
        IS(TALLY_DISABLED, 23);
        IS(TALLY_LATENCY_LIMIT, 24);
        IS(TALLY_WATCHED, 25);
        IS(TALLY_THREAD, 26);
        IS(TALLY_STACK, 27);
        IS(TALLY_TIMER_BIN, 28);
    }
    EACH_VALUE (enum utility_part, UTILITY_BUSY) {
        IS(UTILITY_BUSY, 0);
        IS(UTILITY_WHOLE, 1);
        IS(UTILITY_WEIGHED_BUSY, 2);
        IS(UTILITY_TIMED_WHOLE, 3);
        IS(UTILITY_TIMED_WEIGHED_BUSY, 4);
    }
    assert_int_equal(FORMAT_VERSION, 1);
    assert_int_equal(FILE_HEADER_BYTES, 16);
    assert_int_equal(CHUNK_HEADER_BYTES, 20);
    assert_int_equal(COLUMN_COUNT, 6);
    assert_int_equal(TALLY_OTHERS, 0xffffffff);
    assert_int_equal(WAKER_BUCKET_BITS, 6);
    assert_int_equal(SLICE_COUNT, 100);
    assert_int_equal(WHOLE_SLICE, 250);
}

/* A line for each kind: its number and name, then each field's name and bits. A star marks a field
 * that is part of a fact's identity, and "ns" one that is a length. */
static void describe_kind(struct bytes *text, unsigned kind)
{
    const struct schema *schema = schema_of(kind);
    bytes_printf(text, "%u %s%s%s%s:", kind, schema->name, kind_is(kind, KIND_FACT) ? " fact" : "",
                 kind_is(kind, KIND_LASTS) ? " lasts" : "", schema->has_lifetime ? " lives" : "");
    for (const struct field *field = schema->fields; field->mask; field++)
        bytes_printf(text, " %s%s/%d%s", field < schema->fields + schema->key_fields ? "*" : "",
                     strchr(field->name, '.') + 1, __builtin_popcountll(field->mask),
                     field->is_length ? "ns" : "");
    bytes_printf(text, "%s", "");
}

TEST(each_stored_kind_keeps_its_fields_in_their_order_and_width)
{
    /* clang-format off */
    static const char *const kinds[] = {
        "1 cpu_state: activity/8",
        "2 idle_enter: state/8 failed/8 predicted/8 wake_reason/8 properties/16 "
            "expected_ns/64ns",
        "3 idle_exit: state/8 failed/8 status/32 next_tid/32 last_state/8 waker/32 "
            "timer_period_us/32",
        "4 loss: cause/8",
        "5 idle_sample: state/8 span_ns/64ns idle_ns/64ns counted/8 periods/32",
        "6 idle_target: state/8 old_state/8",
        "7 idle_selection: state/32 platform/8",
        "8 idle_veto: reason/32 platform/8",
        "10 coordinated_idle: state/32 entering/8",
        "11 exit_latency: valid/8 platform_state/8 processor_state/8 return_ns/64ns "
            "total_ns/64ns",
        "12 deep_idle: entering/8",
        "13 deep_idle_field: entering/8 field/8 value/64",
        "15 interrupt: routine/32 length_ns/64ns",
        "16 silence: length_ns/64ns is_over/8",
        "24 request lasts: raw/64 encoding/8 flags/8 qos_class/8 min_percent/16 "
            "max_percent/16 desired_percent/16 epp_percent/8 window_us/32 domain/16",
        "25 domain_request lasts: raw/64 encoding/8 flags/8 qos_class/8 min_percent/16 "
            "max_percent/16 desired_percent/16 epp_percent/8 window_us/32 domain/16",
        "26 measure lasts: measure/8 value/32",
        "27 utility: busy/64 idle/64 delivered_percent/16 span_us/32",
        "28 concurrency: busy_cores/16 ticks/64",
        "32 reading: target/32 taken_ns/64ns complete/8 allocated_bytes/64 cost_permille/16 "
            "tells_shared/8",
        "33 level: id/32 bytes/64 allocations/64 blocks/32",
        "34 gauge lasts: gauge/8 steps/32 id/16",
        "35 run lasts: thread/32 woke/8 is_unknown/8",
        "36 usage: thread/32 span_ns/64ns cpu_ns/64ns wakeups/32",
        "37 busy_part: thread/32 span_ns/64ns cpu_ns/64ns",
        "38 stack_count: id/32 count/32 samples/32 span_ns/64ns",
        "39 gauge_mean: gauge/8 steps/32 id/16 span_ns/64ns weight_ns/64ns",
        "40 battery lasts: status/8 energy_mwh/32 charge_permille/16",
        "64 capture fact: system/8 os_build/32 start_unix_ns/64",
        "65 basis fact: basis/8",
        "66 counts fact: lost/64 undecoded/64 late/64",
        "67 note fact: *topic/8",
        "68 cpu fact: core/32 cache/32 node/32 package/32",
        "69 cpu_number fact: group/16 number/8",
        "70 cpu_class fact: rank/32 is_low_power/8",
        "71 cpu_model fact:",
        "72 idle_driver fact:",
        "73 idle_state fact: *index/8 type/8 latency_ns/64ns break_even_ns/64ns "
            "off_by_default/8",
        "74 firmware_state fact: *index/8 type/8 power_mw/32 latency_ns/64ns",
        "75 bucket_limit fact: *index/8 count/8 limit_ns/64ns",
        "76 veto_name fact: *reason/32",
        "77 account fact: *state/8 transitions/32 failed/32 beyond/32 total_ns/64ns",
        "78 account_bucket fact: *state/8 *bucket/8 count/32 total_ns/64ns",
        "79 deep_idle_name fact: *entering/8 *field/8",
        "80 process fact lives: *pid/32 parent_pid/32",
        "81 thread fact lives: *tid/32 pid/32",
        "82 image fact lives: *pid/32 *base/64 size/64",
        "83 mark fact: *at_ns/64ns",
        "84 symbol fact: *pid/32 *address/64 offset/64 line/32",
        "85 waker fact lives: *id/32 tid/32 pid/32 routine/32 woken/32",
        "86 routine fact: *id/32 address/64 is_profiler/8",
        "87 routine_name fact: *kind/8 *address/64",
        "88 evidence fact: seen/32",
        "89 own_process fact: pid/32 command_pid/32",
        "90 dump fact: *item/16 *index/32 value/64",
        "91 performance fact:",
        "92 nominal fact: mhz/32",
        "93 capability fact: lowest/8 efficient/8 nominal/8 highest/8",
        "94 domain fact: id/16",
        "95 concurrency_since_boot fact: *busy_cores/16 ticks/64",
        "96 long_cap fact: seconds/32",
        "97 heap_target fact: *id/32 pid/32 method/8 state/8 approximate/8 sample_bytes/32",
        "98 heap_stack fact: *target/32 *id/32 symbol_pid/32 kind/8",
        "99 suspension fact: *at_ns/64ns length_ns/64ns hardware_ns/64ns",
        "100 epp_values fact: performance/8 balance_performance/8 balance_power/8 power/8",
        "101 inlined fact: *pid/32 *address/64 *depth/8 line/32",
        "102 module fact: *pid/32 *base/64 size/64 timestamp/32",
        "103 running fact: basis/8 counts_wakeups/8 lacks_cpus/8",
        "104 thread_stack fact: *id/32 thread/32 symbol_pid/32 flaw/8 callers/32 has_ip/8",
        "105 stack_target fact: *pid/32 *tid/32 state/8 cost_permille/16",
        "106 callers fact: *id/32 callers/32",
        "107 past_taking fact: *pid/32 *tid/32 *from_ns/64ns to_ns/64ns",
        "108 zone fact: *id/16 kind/8 package/16",
        "109 watts_basis fact: basis/8",
    };
    /* clang-format on */
    size_t count = 0;
    for (unsigned kind = 0; kind < EVENT_KIND_LIMIT; kind++) {
        bool is_stored = kind_is(kind, KIND_STORED | KIND_FACT);
        assert_int_equal(is_stored, schema_of(kind)->name != NULL);
        if (!is_stored)
            continue;
        struct bytes text = {0};
        describe_kind(&text, kind);
        assert_string_equal((const char *)text.items, count < COUNT_OF(kinds) ? kinds[count] : "");
        assert_in_range(kind, 1, 127);
        count++;
        ARRAY_FREE(&text);
    }
    assert_int_equal(count, COUNT_OF(kinds));
}

/* With another unit, other decimals or another scope, the same steps would mean something else. */
TEST(each_gauge_keeps_what_its_steps_mean)
{
    static const char *const gauges[] = {
        "0 interrupt_time: 0.0001%, cpu, mean",
        "1 silence: 0.0001%, cpu, mean",
        "2 min: 1%, cpu, mean",
        "3 max: 1%, cpu, mean",
        "4 desired: 1%, cpu, mean",
        "5 epp: 1%, cpu, mean",
        "6 activity_window: 1us, cpu, mean",
        "7 delivered: 1%, cpu, mean",
        "8 delivered_mhz: 1MHz, cpu, mean",
        "9 requested_mhz: 1MHz, cpu, mean",
        "10 busy_cores: 1, cpu, mean",
        "11 utilization: 1%, cpu, mean",
        "12 utility: 1%, cpu, mean",
        "13 parked: 1%, cpu, mean",
        "14 capped: 1%, cpu, mean",
        "15 throttled: 1%, cpu, mean",
        "16 watts: 0.001W, machine, mean",
        "17 zone_watts: 0.001W, zone, mean",
        "18 battery_watts: 0.001W, machine, mean",
        "19 core_c1: 0.01%, core, mean",
        "20 core_c3: 0.01%, core, mean",
        "21 core_c6: 0.01%, core, mean",
        "22 core_c7: 0.01%, core, mean",
        "23 package_c2: 0.01%, package, mean",
        "24 package_c3: 0.01%, package, mean",
        "25 package_c6: 0.01%, package, mean",
        "26 package_c7: 0.01%, package, mean",
        "27 package_c8: 0.01%, package, mean",
        "28 package_c9: 0.01%, package, mean",
        "29 package_c10: 0.01%, package, mean",
    };
    assert_int_equal(gauge_count, COUNT_OF(gauges));
    for (unsigned gauge = 0; gauge < COUNT_OF(gauges); gauge++) {
        const struct gauge_row *row = gauge_row(gauge);
        struct bytes text = {0};
        assert_non_null(row);
        bytes_printf(&text, "%u %s: %g%s, %s, %s", gauge, row->key, gauge_in_unit(row, 1),
                     unit_table[row->unit].symbol, gauge_scope_key(row->scope),
                     row->over_time == OVER_TIME_PEAK ? "peak" : "mean");
        assert_string_equal((const char *)text.items, gauges[gauge]);
        ARRAY_FREE(&text);
    }
}

static void assert_bytes(struct reader got, const char *hex)
{
    struct bytes expected = {0};
    put_hex(&expected, hex);
    assert_int_equal(got.left, expected.count);
    assert_memory_equal(got.next, expected.items, expected.count);
    ARRAY_FREE(&expected);
}

TEST(a_fact_and_a_repeated_event_keep_their_bytes)
{
    struct bytes out = {0};
    struct event fact = event_make(FACT_THREAD, 2, 3);
    fact.ended = true;
    fact.thread.tid = 4;
    fact_put(&out, &fact, "a");
    assert_bytes(bytes_reader(&out), "d1 02 03 01 04 01 61");

    struct segment_codec codec = {.compressor.is_off = true};
    struct segment segment = {.span = {0, 1000}};
    struct segment_lane *lane = ARRAY_INSERT(&segment.lanes, 0);
    lane->cpu = 5;
    lane->opening = lane_unknown(0);
    event_add(&lane->events, EVENT_IDLE_EXIT, 5, 100)->idle_exit.state = 6;
    event_add(&lane->events, EVENT_IDLE_EXIT, 5, 300)->idle_exit.state = 6;
    assert_bytes(chunk_payload(segment_encode(&codec, &segment, &out)),
                 "00 e807 64  0606 05 01 00 ff 00 02  0202 03 83  0202 01 02  0202 00 00  0000"
                 "0202 01 06");
    segment_free(&segment);
    segment_codec_free(&codec);
    ARRAY_FREE(&out);
}

TEST(the_head_of_a_pt_snapshot_keeps_its_order)
{
    struct pt_snapshot *snapshot = pt_snapshot_create();
    snapshot->header =
        (struct pt_snapshot_header){.time_ns = 1,
                                    .pid = 2,
                                    .tid = 3,
                                    .cpu = 4,
                                    .origin = 5,
                                    .has_wrapped = 6,
                                    .model = {.family = 7, .model = 8, .stepping = 9},
                                    .mtc_period = 10,
                                    .tsc_per_ctc_numerator = 11,
                                    .tsc_per_ctc_denominator = 12,
                                    .nominal_ratio = 13,
                                    .tsc_hz = 14,
                                    .windows_options = 15,
                                    .filter = {.from = 16, .to = 17},
                                    .armed_threads = 18,
                                    .running_threads = 19,
                                    .process = "p",
                                    .thread = "t",
                                    .remark = "r"};
    struct blob_writer writer = {.snapshot = snapshot, .serial = 9};
    struct chunk chunk;
    assert_true(blob_write(&writer, &chunk));
    assert_bytes(chunk_payload(chunk),
                 "01 09 1b1b  00 13 0102030405060708090a0b0c0d0e0f10111213 0170 0174 0172");
    blob_writer_free(&writer);
    pt_snapshot_release(snapshot);
}

RUN_TESTS(T(kinds_keep_their_numbers), T(idle_and_waker_values_keep_their_numbers),
          T(hwp_values_and_gauges_keep_their_numbers), T(heap_values_keep_their_numbers),
          T(dump_values_keep_their_numbers), T(chunks_and_summaries_keep_their_numbers),
          T(each_stored_kind_keeps_its_fields_in_their_order_and_width),
          T(each_gauge_keeps_what_its_steps_mean), T(a_fact_and_a_repeated_event_keep_their_bytes),
          T(the_head_of_a_pt_snapshot_keeps_its_order))
