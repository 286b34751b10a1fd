#include "sources/symbols/places.h"

#include <stdlib.h>

bool places_are_named(void)
{
    return getenv("_NT_SYMBOL_PATH") != NULL;
}
