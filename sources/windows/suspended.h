/* Starting a COMMAND before its first instruction, which libuv cannot do. */
#pragma once

#include "sources/launch.h"

/* Returns its thread, for ResumeThread and CloseHandle, and sets launch->has_started. On NULL
 * nothing was started, and the usual way of starting it will find the cause. */
HANDLE suspended_start(struct launch *launch, uv_loop_t *loop);
