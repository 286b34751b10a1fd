#pragma once

#include "sources/live/collector.h"

/* A companion that notices when the machine has slept or hibernated. */
extern const struct collector sleep_collector;
