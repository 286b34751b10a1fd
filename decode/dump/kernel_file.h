/* The containers of kernel dumps: the header, and where each type keeps memory and modules. */
#pragma once

#include "decode/dump/contents.h"
#include "decode/support/fault.h"

bool kernel_file_open(struct dump *dump, struct fault *fault);
