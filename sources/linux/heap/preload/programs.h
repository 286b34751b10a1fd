/* Running another program. One that will not load this library cannot say so itself, so a note
 * tells waketop to expect it. This may follow vfork or a seccomp filter: it calls nothing. */
#pragma once

#include "sources/linux/heap/preload/preload.h"

void programs_find(void);
