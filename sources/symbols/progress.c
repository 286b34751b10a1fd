#include "sources/symbols/progress.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <uv.h>

static struct {
    uv_mutex_t lock;
    struct download_progress now;
    void (*on_change)(void *context);
    void *context;
    atomic_bool is_cancelled;
} shared;

static void make_lock(void)
{
    if (uv_mutex_init(&shared.lock) != 0)
        abort();
}

static void lock(void)
{
    static uv_once_t once = UV_ONCE_INIT;
    uv_once(&once, make_lock);
    uv_mutex_lock(&shared.lock);
}

struct download_progress progress_now(void)
{
    lock();
    struct download_progress now = shared.now;
    uv_mutex_unlock(&shared.lock);
    return now;
}

void progress_tell(const struct download_progress *progress)
{
    lock();
    shared.now = *progress;
    if (shared.on_change)
        shared.on_change(shared.context);
    uv_mutex_unlock(&shared.lock);
}

void progress_watch(void (*on_change)(void *context), void *context)
{
    lock();
    shared.on_change = on_change;
    shared.context = context;
    uv_mutex_unlock(&shared.lock);
}

void progress_cancel(void)
{
    shared.is_cancelled = true;
}

bool progress_is_cancelled(void)
{
    return shared.is_cancelled;
}
