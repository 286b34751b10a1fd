/* Where the user says that symbols are. It holds for the whole program. */
#pragma once

#include "decode/support/basics.h"

/* Whether there is any. */
bool places_are_named(void);
