/* The fixed codes of Microsoft's decorated names. Each function steps over the code that it knows
 * and returns its meaning, or else returns NULL. */
#pragma once

/* An operator, or something that the compiler made, after its question mark. */
const char *decorations_take_special_name(const char **text);
const char *decorations_take_basic_type(const char **text);
const char *decorations_take_calling_convention(const char **text);
