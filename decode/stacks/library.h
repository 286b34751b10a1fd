/* Tells the code of a language's own library from a program's. */
#pragma once

#include "decode/support/basics.h"

/* By the whole path of a source file, as its symbol file gives it. */
bool library_holds_source(const char *path);
