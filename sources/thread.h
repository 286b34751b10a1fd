/* Starting a thread. When that fails, only the work that needed it is given up, and the user is
 * told why in the way that this work tells of any failure. */
#pragma once

#include "decode/support/fault.h"

#include <uv.h>

/* `purpose` completes "cannot start a thread to". The fault has no full stop. */
bool thread_start(uv_thread_t *thread, uv_thread_cb run, void *context, const char *purpose,
                  struct fault *fault);
