/* Requests to ipt.sys. Microsoft does not document them; the layouts are those of winipt. */
#pragma once

#include "decode/support/bytes.h"
#include "decode/support/fault.h"

#include <windows.h>

enum ipt_request {
    IPT_GET_VERSION = 0,
    IPT_GET_SIZE = 1,
    IPT_READ = 2,
    IPT_START = 5,
    IPT_STOP = 6,
    IPT_PAUSE_THREAD = 7,
    IPT_QUERY_PROCESS = 9,
    IPT_SET_RANGE = 13,
};

struct ipt_driver {
    HANDLE device;
    DWORD request_bytes, reply_bytes; /* they grew in Windows 10 2004, and the version did not */
};

struct ipt_arguments {
    uint64_t words[4];
};

/* Starts the service, opens the device, and finds the sizes that it takes. */
bool ipt_driver_open(struct ipt_driver *driver, struct fault *fault);
void ipt_driver_close(struct ipt_driver *driver);
bool ipt_driver_has_filters(const struct ipt_driver *driver);
/* These return a Windows error. The first allocates nothing, and its `reply` may be NULL. */
DWORD ipt_driver_call(const struct ipt_driver *driver, enum ipt_request request,
                      struct ipt_arguments arguments, uint64_t reply[3]);
DWORD ipt_driver_read(const struct ipt_driver *driver, HANDLE process, uint64_t size,
                      struct bytes *out);
