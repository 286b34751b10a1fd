#include "views/model/dump/bugchecks.h"

struct named_code {
    uint32_t code;
    const char *name;
};

/* The common ones, and all that concern watchdogs and power. */
static const struct named_code bugchecks[] = {
    {0x1, "APC_INDEX_MISMATCH"},
    {0xa, "IRQL_NOT_LESS_OR_EQUAL"},
    {0x18, "REFERENCE_BY_POINTER"},
    {0x19, "BAD_POOL_HEADER"},
    {0x1a, "MEMORY_MANAGEMENT"},
    {0x1e, "KMODE_EXCEPTION_NOT_HANDLED"},
    {0x20, "KERNEL_APC_PENDING_DURING_EXIT"},
    {0x24, "NTFS_FILE_SYSTEM"},
    {0x34, "CACHE_MANAGER"},
    {0x3b, "SYSTEM_SERVICE_EXCEPTION"},
    {0x3d, "INTERRUPT_EXCEPTION_NOT_HANDLED"},
    {0x44, "MULTIPLE_IRP_COMPLETE_REQUESTS"},
    {0x4a, "IRQL_GT_ZERO_AT_SYSTEM_SERVICE"},
    {0x4e, "PFN_LIST_CORRUPT"},
    {0x50, "PAGE_FAULT_IN_NONPAGED_AREA"},
    {0x51, "REGISTRY_ERROR"},
    {0x5c, "HAL_INITIALIZATION_FAILED"},
    {0x74, "BAD_SYSTEM_CONFIG_INFO"},
    {0x77, "KERNEL_STACK_INPAGE_ERROR"},
    {0x7a, "KERNEL_DATA_INPAGE_ERROR"},
    {0x7b, "INACCESSIBLE_BOOT_DEVICE"},
    {0x7e, "SYSTEM_THREAD_EXCEPTION_NOT_HANDLED"},
    {0x7f, "UNEXPECTED_KERNEL_MODE_TRAP"},
    {0x80, "NMI_HARDWARE_FAILURE"},
    {0x8e, "KERNEL_MODE_EXCEPTION_NOT_HANDLED"},
    {0x9c, "MACHINE_CHECK_EXCEPTION"},
    {0x9e, "USER_MODE_HEALTH_MONITOR"},
    {0x9f, "DRIVER_POWER_STATE_FAILURE"},
    {0xa0, "INTERNAL_POWER_ERROR"},
    {0xa5, "ACPI_BIOS_ERROR"},
    {0xb8, "ATTEMPTED_SWITCH_FROM_DPC"},
    {0xbe, "ATTEMPTED_WRITE_TO_READONLY_MEMORY"},
    {0xc1, "SPECIAL_POOL_DETECTED_MEMORY_CORRUPTION"},
    {0xc2, "BAD_POOL_CALLER"},
    {0xc4, "DRIVER_VERIFIER_DETECTED_VIOLATION"},
    {0xc5, "DRIVER_CORRUPTED_EXPOOL"},
    {0xc7, "TIMER_OR_DPC_INVALID"},
    {0xc9, "DRIVER_VERIFIER_IOMANAGER_VIOLATION"},
    {0xca, "PNP_DETECTED_FATAL_ERROR"},
    {0xce, "DRIVER_UNLOADED_WITHOUT_CANCELLING_PENDING_OPERATIONS"},
    {0xd1, "DRIVER_IRQL_NOT_LESS_OR_EQUAL"},
    {0xd5, "DRIVER_PAGE_FAULT_IN_FREED_SPECIAL_POOL"},
    {0xda, "SYSTEM_PTE_MISUSE"},
    {0xe2, "MANUALLY_INITIATED_CRASH"},
    {0xe3, "RESOURCE_NOT_OWNED"},
    {0xe6, "DRIVER_VERIFIER_DMA_VIOLATION"},
    {0xea, "THREAD_STUCK_IN_DEVICE_DRIVER"},
    {0xef, "CRITICAL_PROCESS_DIED"},
    {0xf4, "CRITICAL_OBJECT_TERMINATION"},
    {0xf5, "FLTMGR_FILE_SYSTEM"},
    {0xf7, "DRIVER_OVERRAN_STACK_BUFFER"},
    {0xfc, "ATTEMPTED_EXECUTE_OF_NOEXECUTE_MEMORY"},
    {0xfe, "BUGCODE_USB_DRIVER"},
    {0x101, "CLOCK_WATCHDOG_TIMEOUT"},
    {0x102, "DPC_WATCHDOG_TIMEOUT"},
    {0x109, "CRITICAL_STRUCTURE_CORRUPTION"},
    {0x10d, "WDF_VIOLATION"},
    {0x10e, "VIDEO_MEMORY_MANAGEMENT_INTERNAL"},
    {0x113, "VIDEO_DXGKRNL_FATAL_ERROR"},
    {0x116, "VIDEO_TDR_FAILURE"},
    {0x117, "VIDEO_TDR_TIMEOUT_DETECTED"},
    {0x119, "VIDEO_SCHEDULER_INTERNAL_ERROR"},
    {0x124, "WHEA_UNCORRECTABLE_ERROR"},
    {0x12b, "FAULTY_HARDWARE_CORRUPTED_PAGE"},
    {0x133, "DPC_WATCHDOG_VIOLATION"},
    {0x139, "KERNEL_SECURITY_CHECK_FAILURE"},
    {0x13a, "KERNEL_MODE_HEAP_CORRUPTION"},
    {0x141, "VIDEO_ENGINE_TIMEOUT_DETECTED"},
    {0x144, "BUGCODE_USB3_DRIVER"},
    {0x14f, "PDC_WATCHDOG_TIMEOUT"},
    {0x154, "UNEXPECTED_STORE_EXCEPTION"},
    {0x15f, "CONNECTED_STANDBY_WATCHDOG_TIMEOUT_LIVEDUMP"},
    {0x161, "LIVE_SYSTEM_DUMP"},
    {0x162, "KERNEL_AUTO_BOOST_INVALID_LOCK_RELEASE"},
    {0x18b, "SECURE_KERNEL_ERROR"},
    {0x192, "KERNEL_AUTO_BOOST_LOCK_ACQUISITION_WITH_RAISED_IRQL"},
    {0x19c, "WIN32K_POWER_WATCHDOG_TIMEOUT"},
    {0x1c7, "STORE_DATA_STRUCTURE_CORRUPTION"},
    {0x1c8, "MANUALLY_INITIATED_POWER_BUTTON_HOLD"},
    {0x1ca, "SYNTHETIC_WATCHDOG_TIMEOUT"},
    {0x1cf, "HARDWARE_WATCHDOG_TIMEOUT"},
    {0x1d5, "DRIVER_PNP_WATCHDOG"},
    {0x1db, "IPI_WATCHDOG_TIMEOUT"},
    {0x20001, "HYPERVISOR_ERROR"},
    {0x1000007e, "SYSTEM_THREAD_EXCEPTION_NOT_HANDLED_M"},
    {0x1000007f, "UNEXPECTED_KERNEL_MODE_TRAP_M"},
    {0x1000008e, "KERNEL_MODE_EXCEPTION_NOT_HANDLED_M"},
    {0x100000ea, "THREAD_STUCK_IN_DEVICE_DRIVER_M"},
    {0xc000021a, "WINLOGON_FATAL_ERROR"},
    {0xdeaddead, "MANUALLY_INITIATED_CRASH1"},
};

static const struct named_code exceptions[] = {
    {0x80000003, "breakpoint"},          {0xc0000005, "access violation"},
    {0xc0000006, "in-page error"},       {0xc000000d, "invalid parameter"},
    {0xc000001d, "illegal instruction"}, {0xc0000094, "division by zero"},
    {0xc00000fd, "stack overflow"},      {0xc0000374, "heap corruption"},
    {0xc0000409, "fail-fast"},           {0xe0434352, ".NET exception"},
    {0xe06d7363, "C++ exception"},
};

static const char *name_in(const struct named_code *names, size_t count, uint64_t code)
{
    for (size_t i = 0; i < count; i++)
        if (names[i].code == code)
            return names[i].name;
    return NULL;
}

const char *bugcheck_name(uint64_t code)
{
    return name_in(bugchecks, COUNT_OF(bugchecks), code);
}

const char *bugcheck_exception_name(uint64_t code)
{
    return name_in(exceptions, COUNT_OF(exceptions), code);
}

struct explanation bugcheck_explanation(uint64_t code, uint64_t first_parameter)
{
    static const struct explanation dpc[] = {
        {"One DPC or ISR ran for longer than it may.",
         {{"one long DPC", true},
          {"ticks that it ran", true},
          {"ticks allowed", true},
          {"triage block", false}}},
        {"A processor stayed at DISPATCH_LEVEL or above for too long.",
         {{"cumulative time", true}, {"ticks allowed", true}, {"triage block", false}}},
    };
    static const struct explanation clock = {
        "A processor did not take its clock interrupt in time.",
        {{"ticks allowed", true}, {NULL, false}, {"its PRCB", false}, {"the hung CPU", true}}};
    static const struct explanation system = {"The system hung, and took no more timer ticks.",
                                              {{"since the last reset, in 100 ns", true},
                                               {"interrupt time", true},
                                               {"performance counter", true},
                                               {"the CPU that owned the clock", true}}};
    static const struct explanation ipi = {"A processor waited too long for the answers to an IPI.",
                                           {{"counter ticks a second", true},
                                            {"the counter at the end", true},
                                            {"the counter at the start", true}}};
    switch (code) {
    case BUGCHECK_DPC_WATCHDOG:
        return first_parameter < COUNT_OF(dpc) ? dpc[first_parameter] : (struct explanation){0};
    case BUGCHECK_CLOCK_WATCHDOG: return clock;
    case 0x1ca:
    case 0x1cf: return system;
    case 0x1db: return ipi;
    case BUGCHECK_LIVE_DUMP:
        return (struct explanation){.cause = "Not a crash: the dump was asked for."};
    default: return (struct explanation){0};
    }
}
