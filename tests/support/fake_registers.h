/* Stands in for /dev/cpu/N/msr on Linux. Only one file of a program may include this. */
#pragma once

#include "tests/support/check.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The device has eight bytes at every offset, which a file cannot. So for the reads of a register,
 * this stands in for the C library's function and finds them in lines of "ADDRESS VALUE". */
ssize_t pread(int file, void *out, size_t size,
              off_t offset) /* NOLINT(readability-inconsistent-declaration-parameter-name) */
{
    char text[1024] = "";
    if (size != sizeof(uint64_t))
        return syscall(SYS_pread64, file, out, size, offset);
    assert_int_equal(fcntl(file, F_GETFL) & O_ACCMODE, O_RDONLY);
    syscall(SYS_pread64, file, text, sizeof text - 1, 0);
    for (char *at = text; at[0] && at[1];) {
        uint64_t address = strtoull(at, &at, 16), value = strtoull(at, &at, 16);
        if (address == (uint64_t)offset)
            return memcpy(out, &value, size), (ssize_t)size;
    }
    return -1;
}
