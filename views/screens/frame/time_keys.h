/* The keys that move through time, on every screen. */
#pragma once

#include "views/screens/frame/screen.h"

extern const struct binding time_bindings[];
