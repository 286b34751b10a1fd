/* No documented call attaches PT to a session; these are the two that WPR makes. */
#include "sources/windows/pt/ipt_triggers.h"

#include "decode/pt/ipt.h"

enum { PERFORMANCE_TRACE_CLASS = 31, CONFIGURE_PT = 23, LIST_PT_EVENTS = 24 };
#define LARGEST_EVENT_RING_BYTES (32 * KIB)
#define STATUS_DRIVER_UNABLE_TO_LOAD ((LONG)0xc000026c)

NTSYSAPI LONG NTAPI NtSetSystemInformation(int information_class, void *information, ULONG size);

struct session_message {
    uint32_t kind, padding;
    uint64_t session;
    union {
        uint64_t options;
        uint32_t hooks[PT_TRIGGER_LIMIT];
    };
};

bool ipt_triggers_attach(const struct etw_session *session, const struct pt_settings *settings,
                         struct fault *fault)
{
    size_t ring_bytes = settings->ring_bytes ? MIN(settings->ring_bytes, LARGEST_EVENT_RING_BYTES)
                                             : LARGEST_EVENT_RING_BYTES;
    struct session_message request = {
        CONFIGURE_PT,
        0,
        session->handle,
        {ipt_options_join((struct ipt_options){
            .pt_mode = 1, .ring_bytes = ring_bytes, .code_mode = settings->mode})}};
    LONG status =
        NtSetSystemInformation(PERFORMANCE_TRACE_CLASS, &request,
                               offsetof(struct session_message, options) + sizeof request.options);
    request.kind = LIST_PT_EVENTS;
    for (size_t i = 0; i < settings->trigger_count; i++)
        request.hooks[i] = settings->triggers[i].hook;
    if (status >= 0)
        status = NtSetSystemInformation(PERFORMANCE_TRACE_CLASS, &request,
                                        (ULONG)(offsetof(struct session_message, hooks) +
                                                settings->trigger_count * sizeof request.hooks[0]));
    if (status == STATUS_DRIVER_UNABLE_TO_LOAD)
        return fault_set(fault,
                         "Windows could not load its Intel PT driver: the processor lacks PT, or "
                         "a virtual machine hides it.");
    return status >= 0 ||
           fault_set(
               fault,
               "Windows would not attach Intel PT to the session (status 0x%08lx). "
               "Record with a WPR profile that has a ProcessorTrace element, and open the .etl.",
               (unsigned long)status);
}
