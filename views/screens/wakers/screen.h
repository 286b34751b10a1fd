/* The Wakers screen: interrupt activity per CPU, the ranked causes, and time per driver. */
#pragma once

#include "views/screens/frame/screen.h"

extern const struct screen wakers_screen;
