/* The Overview: every CPU on one timeline, and a little of each other screen. */
#pragma once

#include "views/screens/frame/screen.h"

extern const struct screen overview_screen;
