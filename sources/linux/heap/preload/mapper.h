/* Anonymous memory that the program maps itself. waketop finds out how much of it is resident. */
#pragma once

#include "sources/linux/heap/preload/preload.h"

void mapper_find(void);
