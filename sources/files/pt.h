/* Reads a raw Intel PT trace. */
#pragma once

#include "sources/files/reading.h"

void file_read_raw_pt(struct reading *reading);
