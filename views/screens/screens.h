/* The one list of the screens. */
#pragma once

#include "views/screens/frame/screen.h"

/* In the order of their tabs, up to a NULL. */
extern const struct screen *const screens[];
