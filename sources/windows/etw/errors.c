#include "sources/windows/etw/errors.h"

#define REPORT_IT "Please report this, with the file that `waketop doctor -o FILE` saves."
#define RESTART "Start waketop again; `logman query -ets` lists the sessions that run."

/* Those that Microsoft documents for the calls that waketop makes. */
static const struct etw_explanation {
    ULONG error;
    const char *cause, *remedy;
} explanations[] = {
    {ERROR_ACCESS_DENIED, "ETW needs administrator rights",
     "Start waketop from an elevated console (Run as administrator)."},
    {ERROR_INVALID_HANDLE, "the trace session's handle is no longer valid", RESTART},
    {ERROR_NOT_ENOUGH_MEMORY, "there is not enough memory for the trace buffers",
     "Close some programs, or other tools' trace sessions."},
    {ERROR_OUTOFMEMORY, "there is not enough memory for the trace buffers",
     "Close some programs, or other tools' trace sessions."},
    {ERROR_BAD_LENGTH, "this Windows expects a request of another size", REPORT_IT},
    {ERROR_NOT_SUPPORTED, "this Windows has no system loggers",
     "Use Windows 10 or later, outside a container."},
    {ERROR_INVALID_PARAMETER, "this Windows refused the session's settings",
     "Use Windows 10 or later, outside a container."},
    {ERROR_DISK_FULL, "the system drive has no room for ETW's backlog",
     "Free 200 MB or more on it."},
    {ERROR_CALL_NOT_IMPLEMENTED, "ETW does not work here: its calls are stubs, as under Wine",
     "Run waketop on Windows itself."},
    {ERROR_BAD_PATHNAME, "ETW wanted a log file for a real-time session", REPORT_IT},
    {ERROR_ALREADY_EXISTS, "another trace session has our name or GUID",
     "Find it with `logman query -ets`, and stop it with `logman stop NAME -ets`."},
    {ERROR_MORE_DATA, "the session's name or file name is too long to be ours", RESTART},
    {ERROR_NOACCESS, "waketop failed while it handled an event", REPORT_IT},
    {ERROR_CANCELLED, "the delivery of events was cancelled", RESTART},
    {ERROR_PRIVILEGE_NOT_HELD, "Windows keeps the kernel's events from this process",
     "Run waketop as administrator, outside a container."},
    {ERROR_NO_SYSTEM_RESOURCES, "Windows has no free trace session",
     "Stop one that `logman query -ets` lists, or close another tracing tool."},
    {ERROR_INVALID_FUNCTION, "the provider cannot be updated while it is not registered",
     REPORT_IT},
    {ERROR_INVALID_TIME, "ETW refused the time range", REPORT_IT},
    {ERROR_WMI_INSTANCE_NOT_FOUND, "the trace session is not running; another program stopped it",
     RESTART},
    {ERROR_WMI_ALREADY_ENABLED, "the trace session already has a reader", RESTART},
};

bool etw_explain_error(struct fault *fault, const char *call, ULONG error)
{
    struct etw_explanation found = {error, "ETW failed in a way that is not documented", REPORT_IT};
    for (size_t i = 0; i < COUNT_OF(explanations); i++)
        if (explanations[i].error == error)
            found = explanations[i];
    return fault_set(fault, "%s (%s: error %lu). %s", found.cause, call, error, found.remedy);
}
