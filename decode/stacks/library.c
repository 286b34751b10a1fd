#include "decode/stacks/library.h"

#include <string.h>

bool library_holds_source(const char *path)
{
    return strstr(path, "/include/c++/") || strstr(path, "/rustc/");
}
