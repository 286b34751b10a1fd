/* `record --trigger`: keeps a ring in memory, and saves the time around each moment that fires. */
#pragma once

#include "tui/options/options.h"

enum exit_status command_flight_recorder(const struct options *options);
