/* The Idle screen of a dump with idle tables but no idle events: the kernel's totals since boot. */
#pragma once

#include "views/screens/frame/screen.h"

extern const struct screen dump_idle_screen;
