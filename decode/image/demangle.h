/* Makes a linker's name readable: C++ of either ABI, Rust of either scheme, and the marks that
 * linkers and calling conventions add to any name. */
#pragma once

enum {
    MANGLED_LIMIT_BYTES = 8192,    /* libiberty stops sooner for C++, at 1,024 */
    DEMANGLED_LIMIT_BYTES = 16384, /* a longer result is cut, and ends with "..." */
};

/* The caller frees the result. NULL for a name that is not mangled, or not understood. */
char *demangle(const char *name);
