/* Reads an .etl file in two passes.
 *
 * Buffers of different CPUs lie seconds apart in the file, and a fact that others depend on can be
 * its last record. So a survey indexes the buffers by CPU first, and the merge then takes each
 * CPU's next buffer as it needs it. */
#pragma once

#include "sources/files/reading.h"

void file_read_etl(struct reading *reading);
