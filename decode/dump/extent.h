/* Where a dump ends, in a file that may go on. */
#pragma once

#include "decode/dump/dump.h"

/* After the dump has been read. The file's size when that cannot be told. */
uint64_t dump_extent(const struct dump *dump);
