/* Reads a perf.data file: its tracepoints in two passes, and its Intel PT. */
#pragma once

#include "sources/files/reading.h"

void file_read_perf_data(struct reading *reading);
