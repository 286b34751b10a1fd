/* The Trace screen: taking Intel PT snapshots, and reading them. */
#pragma once

#include "views/screens/frame/screen.h"

extern const struct screen pt_screen;
