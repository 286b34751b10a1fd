/* Reads a recording from start to end, as a stream must be read. */
#pragma once

#include "sources/files/reading.h"

void file_read_recording(struct reading *reading);
