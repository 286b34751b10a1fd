/* The Dump screen: what crashed, and where each processor or thread was. */
#pragma once

#include "views/screens/frame/screen.h"

extern const struct screen dump_screen;
