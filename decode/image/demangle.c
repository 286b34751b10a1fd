#include "decode/image/demangle.h"

#include <libiberty/demangle.h>

char *demangle(const char *name)
{
    char *rust = rust_demangle(name, 0);
    return rust ? rust : cplus_demangle_v3(name, DMGL_PARAMS | DMGL_ANSI);
}
