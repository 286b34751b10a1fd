/* The Heap screen: processes by the growth of their memory, and the selected one's call stacks. */
#pragma once

#include "views/screens/frame/screen.h"

extern const struct screen heap_screen;
