/* `waketop export`: every event, for other tools. */
#pragma once

#include "tui/options/options.h"

enum exit_status command_export(const struct options *options);
