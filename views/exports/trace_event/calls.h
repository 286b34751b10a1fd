/* A PT snapshot as a track of nested calls, which ends at the moment that it was taken. */
#pragma once

#include "views/exports/exporter.h"

void trace_event_put_calls(struct exporter *exporter, const struct pt_snapshot *snapshot);
