/* Reads a dump: its state as facts, and the ETW buffers in it as the events that led up to it. */
#pragma once

#include "sources/files/reading.h"

void file_read_dump(struct reading *reading);
