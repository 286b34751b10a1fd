/* A function's name where there may not be room for all of it. */
#pragma once

#include "decode/image/address.h"

/* Fits "module!function" into `width` columns. It first loses its lists of types, then its outer
 * scopes, and only then its end. The ellipsis is "…" on a screen and "..." in a report. */
struct place_name symbol_words_fit(const char *symbol, int width, const char *ellipsis);
