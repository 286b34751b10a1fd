#include "sources/os.h"

/* libuv reads CLOCK_MONOTONIC, which stands still in a suspend. */
int64_t os_slept_ns(void)
{
    return 0;
}
