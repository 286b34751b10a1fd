/* A brief program may be over before waketop looks at it, and its file gone: deleted, or on a mount
 * that went with it. So as it starts, it copies those of its files that are likely to go. */
#pragma once

#include "sources/linux/heap/preload/preload.h"

/* Writes them to the arena's last pieces, which it takes from `setup.piece_count`. `is_apart` says
 * that the program has another root or other mounts than waketop. It takes a ticket before the
 * first. */
void copies_make(struct shared_arena *arena, int arena_file, bool is_apart,
                 bool (*take_ticket)(void));
