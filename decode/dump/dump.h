/* A Windows dump of any kind, as its header, its modules and its virtual memory.
 *
 * Opening reads the tables only; memory is read from the file on demand. Reads fill caches, so a
 * dump belongs to one thread at a time. */
#pragma once

#include "decode/dump/contents.h"
#include "decode/support/fault.h"

bool dump_recognise(const uint8_t *start, size_t size);
/* Fails only when not even the header can be read. Call dump_close either way. */
bool dump_open(struct dump *dump, struct file_view file, struct fault *fault);
void dump_close(struct dump *dump);

/* NULL when no module holds the address. */
const struct module *dump_module_at(const struct dump *dump, uint64_t address);
