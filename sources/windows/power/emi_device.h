/* One energy meter's driver. It has one request at a time, and is waited for only until a deadline
 * by uv_hrtime(), which may be past. Errors are those of Windows. */
#pragma once

#include "decode/power/emi.h"

#include <uv.h>

struct emi_device {
    unsigned version; /* zero until it has told it */
    struct emi_metadata metadata;
    struct emi_link *link; /* NULL unless it is open */
};

/* Reads the metadata, which the caller frees. After an error it is not open. ERROR_INVALID_DATA
 * stands for answers that are not understood. */
DWORD emi_device_open(struct emi_device *device, const wchar_t *path, uint64_t deadline_hrtime_ns);
/* Asks for a measurement. The last answer must have been taken. */
void emi_device_ask(struct emi_device *device);
/* The answer lasts until the next request. ERROR_IO_INCOMPLETE says that it has yet to come. */
DWORD emi_device_take(struct emi_device *device, uint64_t deadline_hrtime_ns,
                      struct reader *answer);
/* Does nothing unless it is open. */
void emi_device_close(struct emi_device *device);
