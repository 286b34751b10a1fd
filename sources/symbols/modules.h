/* The modules of what runs on this machine. Each system supplies this; it may block. */
#pragma once

#include "decode/image/module.h"

/* Passes on each module of a process, or for process 0 of the kernel. */
void os_list_modules(uint32_t pid, struct module_sink sink);
