/* zlib's CRC-32. */
#pragma once

#include "decode/support/file_view.h"

/* Of as much of the file as can be read. */
uint32_t crc_of_file(struct file_view file);
