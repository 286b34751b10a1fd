/* Tries each way of watching this machine. Its text names no host, user, process or path. */
#pragma once

#include "tui/options/options.h"

enum exit_status command_doctor(const struct options *options);
