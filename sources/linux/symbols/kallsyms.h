/* Names from /proc/kallsyms. The running kernel and all that it has loaded count as one module. */
#pragma once

#include <stdint.h>

#define KERNEL_PATH "/proc/kallsyms"
#define KERNEL_BASE (UINT64_C(1) << 63)
