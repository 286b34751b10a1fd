/* Makes a linker's name readable. */
#pragma once

/* The caller frees the result. NULL for a name that is not mangled, or not understood. */
char *demangle(const char *name);
