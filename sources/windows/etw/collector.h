#pragma once

#include "sources/live/collector.h"

/* Idle transitions, or failing those context switches, from a real-time ETW session. */
extern const struct collector etw_collector;
