/* Turning calls that no exported name would catch: those of an allocator's further functions, and
 * those of a plug-in that binds straight to the allocator, as with RTLD_DEEPBIND.
 *
 * The allocator's own table of symbols is changed, so every later look-up that would have found a
 * function finds its hook. What the loader has bound already is changed where it lies. */
#pragma once

#include "sources/linux/heap/preload/preload.h"

struct redirection {
    uintptr_t from, to;
};

/* Whatever is bound to one of these functions of one module, or is bound later, gets its stand-in.
 * Returns false if some could not be changed. */
bool redirect_calls(const struct redirection *list, size_t count);
