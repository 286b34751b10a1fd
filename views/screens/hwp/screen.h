/* The HWP screen: what the OS asks of each processor, and what it gets. */
#pragma once

#include "views/screens/frame/screen.h"

extern const struct screen hwp_screen;
