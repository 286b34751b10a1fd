#include "views/exports/dump_items.h"

#include "views/model/dump/dump.h"
#include "views/text/dump_words.h"

#include <inttypes.h>

static const struct {
    const char *name;
    bool is_number; /* and not an address, a mask or a code, for which the hex value is right */
} items[] = {
    [ITEM_FORMAT] = {"format", false},
    [ITEM_MACHINE] = {"machine", false},
    [ITEM_BUILD] = {"build", true},
    [ITEM_CPU_COUNT] = {"cpu_count", true},
    [ITEM_UNIX_NS] = {"unix_ns", true},
    [ITEM_UPTIME_NS] = {"uptime_ns", true},
    [ITEM_BUGCHECK] = {"bugcheck", false},
    [ITEM_PARAMETER] = {"parameter", false},
    [ITEM_CRASHING_CPU] = {"crashing_cpu", true},
    [ITEM_OFFSET_ORIGIN] = {"offsets", false},
    [ITEM_MAILBOXES_READ] = {"mailboxes_read", true},
    [ITEM_PID] = {"pid", true},
    [ITEM_EXCEPTION_CODE] = {"exception_code", false},
    [ITEM_EXCEPTION_ADDRESS] = {"exception_address", false},
    [ITEM_EXCEPTION_TID] = {"exception_tid", true},
    [ITEM_EXCEPTION_IP] = {"exception_ip", false},
    [ITEM_MODULE_BASE] = {"module_base", false},
    [ITEM_MODULE_SIZE] = {"module_bytes", true},
    [ITEM_MODULE_TIMESTAMP] = {"module_timestamp", false},
    [ITEM_MODULE_CHECKSUM] = {"module_checksum", false},
    [ITEM_THREAD_ID] = {"thread_tid", true},
    [ITEM_THREAD_IP] = {"thread_saved_ip", false},
    [ITEM_SESSION_BUFFERS] = {"session_buffers", true},
    [ITEM_SESSION_RECORDS] = {"session_records", true},
    [ITEM_SESSION_ON_TIMELINE] = {"session_on_timeline", true},
    [ITEM_CURRENT_THREAD] = {"current_thread", false},
    [ITEM_NEXT_THREAD] = {"next_thread", false},
    [ITEM_IDLE_THREAD] = {"idle_thread", false},
    [ITEM_IP] = {"ip", false},
    [ITEM_HALTED] = {"halted", true},
    [ITEM_CLOCK_OWNER] = {"clock_owner", true},
    [ITEM_DEEP_IDLE] = {"deep_idle", true},
    [ITEM_PARKED] = {"parked", true},
    [ITEM_TARGET_STATE] = {"target_state", true},
    [ITEM_IGNORED_FREEZE] = {"never_stopped", true},
    [ITEM_WAITS_FOR_IPI] = {"waits_for_ipi", true},
    [ITEM_HAS_MAIL] = {"ipi_pending", true},
    [ITEM_IPI_TARGETS] = {"ipi_targets", false},
    [ITEM_WATCHDOG_TICKS] = {"watchdog_ticks", true},
    [ITEM_WATCHDOG_PERIOD_TICKS] = {"watchdog_period_ticks", true},
    [ITEM_SILENT_NS] = {"silent_ns", true},
    [ITEM_STACK_SAMPLES] = {"stack_samples", true},
    [ITEM_SAMPLES_WITH_MODULE] = {"samples_with_module", true},
    [ITEM_SAMPLES_INNERMOST] = {"samples_innermost", true},
};

void dump_items_put_names(struct bytes *out, const struct event *fact)
{
    unsigned item = fact->dump.item;
    if (item >= COUNT_OF(items) || !items[item].name)
        return;
    bytes_printf(out, ",\"name\":\"%s\"", items[item].name);
    if (items[item].is_number)
        bytes_printf(out, ",\"number\":%" PRIu64, fact->dump.value);
    const char *meaning = dump_words_value_name((enum dump_item)item, fact->dump.value);
    if (meaning)
        bytes_printf(out, ",\"meaning\":\"%s\"", meaning);
}
