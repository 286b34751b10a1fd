/* Finding waketop, and handing it the arena. */
#pragma once

#include "sources/linux/heap/preload/preload.h"

/* False when this process is not to be traced, or could be killed for calling waketop. */
bool link_configure(char *const *environment);
/* Makes the arena and hands it to waketop, with what stands in the way of tracing. */
void link_open(const char *name, enum obstacle obstacle);
