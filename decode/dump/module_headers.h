/* What a module's own headers, where a dump holds them, add to its identity. */
#pragma once

#include "decode/dump/contents.h"

/* Adds its PDB, unless that is known. It reads a few pages, so ask only for modules that matter. */
void dump_identify_module(struct dump *dump, size_t index);
