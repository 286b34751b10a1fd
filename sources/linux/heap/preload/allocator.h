/* The allocator's functions. Each hook passes its call on to the very function that it stands for.
 */
#pragma once

#include "sources/linux/heap/preload/preload.h"

void allocator_find(void);
enum obstacle allocator_obstacle(void);
/* Brings the calls that would pass the exported hooks by. Returns whether all of them come. */
bool allocator_redirect(void);
