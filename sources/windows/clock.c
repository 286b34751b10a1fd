#include "sources/os.h"

/* libuv reads the performance counter, which runs through sleep and hibernation. */
int64_t os_slept_ns(void)
{
    ULONGLONG awake = 0;
    QueryUnbiasedInterruptTime(&awake);
    return (int64_t)(uv_hrtime() - awake * WINDOWS_UNIT_NS);
}
