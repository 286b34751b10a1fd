/* The Power screen: a timeline and a value for every gauge that has no other home. */
#pragma once

#include "views/screens/frame/screen.h"

extern const struct screen power_screen;
