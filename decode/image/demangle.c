#include "decode/image/demangle.h"

#include <libiberty/demangle.h>

char *demangle(const char *name)
{
    return cplus_demangle(name, DMGL_AUTO | DMGL_PARAMS | DMGL_ANSI);
}
