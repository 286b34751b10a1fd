/* `waketop trace`: lists one PT snapshot, of a file or of a thread on this machine. */
#pragma once

#include "tui/options/options.h"

enum exit_status command_trace(const struct options *options);
