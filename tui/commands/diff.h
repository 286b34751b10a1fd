/* `waketop diff`: compares two captures. */
#pragma once

#include "tui/options/options.h"

enum exit_status command_diff(const struct options *options);
