/* The Trace Event format of Perfetto and chrome://tracing: two tracks for each processor. */
#pragma once

#include "views/exports/exporter.h"

extern const struct format trace_event_format;
