/* The environment that brings the preloaded library into a COMMAND. */
#pragma once

#include "decode/support/fault.h"

#include <limits.h>

/* Fails when the library is missing, or cannot be preloaded from where it lies. */
bool environment_find_library(char path[PATH_MAX], struct fault *fault);
/* Ours, with the library preloaded and `setting` added, as one block to be freed. */
char **environment_with_preload(const char *library_path, const char *setting);
