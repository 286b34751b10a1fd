/* Reads the command line. */
#pragma once

#include "tui/options/values.h"

/* The result points into `arguments`, which start after the program's name. It warns of options
 * that have no effect. */
bool options_parse(struct options *options, char **arguments, struct fault *fault);
