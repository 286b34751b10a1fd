/* A process's minidump: a directory of streams. */
#pragma once

#include "decode/dump/contents.h"
#include "decode/support/fault.h"

bool minidump_open(struct dump *dump, struct fault *fault);
