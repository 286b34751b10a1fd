/* The Idle screen: one CPU's states and periods. */
#pragma once

#include "views/screens/frame/screen.h"

extern const struct screen idle_screen;
