/* The monitor: the screens on a terminal, over a live source or a file. */
#pragma once

#include "tui/commands/commands.h"

enum exit_status command_monitor(const struct options *options);
