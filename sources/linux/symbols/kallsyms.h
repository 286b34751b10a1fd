/* Names from /proc/kallsyms, or from a copy of it. A kernel and all that it has loaded count as one
 * module. With KERNEL_PATH as its path, it also gets lines. With KERNEL_LIST_NAME, it gets only the
 * names in the list at its `contents_path`. */
#pragma once

#include <stdint.h>

#define KERNEL_PATH "/proc/kallsyms"
#define KERNEL_LIST_NAME "kallsyms"
#define KERNEL_BASE (UINT64_C(1) << 63)

/* Of any symbol in the list, code or not. Zero when there is none, or its address is hidden. */
uint64_t kallsyms_address_of(const char *path, const char *name);
