#include "sources/thread.h"

bool thread_start(uv_thread_t *thread, uv_thread_cb run, void *context, const char *purpose,
                  struct fault *fault)
{
    int error = uv_thread_create(thread, run, context);
    return !error || fault_set(fault,
                               "cannot start a thread to %s: %s; end some programs, or raise the "
                               "limits on processes and memory",
                               purpose, uv_strerror(error));
}
