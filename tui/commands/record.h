/* `waketop record`: writes a capture to a file. */
#pragma once

#include "tui/options/options.h"

enum exit_status command_record(const struct options *options);
