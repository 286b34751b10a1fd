/* Microsoft.Windows.Kernel.Timer's deep-idle events. They are TraceLogging events: their ids and
 * fields are not published, so they are matched by name and read by their own metadata. */
#pragma once

#include "decode/etw/payload.h"

payload_decoder etw_decode_deep_idle;

/* Those of Kernel.Timer: the exit, and the entry. */
extern const char *const deep_idle_names[2];
