/* Only where an ELF file's code lies and where its functions start, which every system's build must
 * be able to tell. Debugging information is left to the system's own symbol library. */
#pragma once

#include "decode/image/functions.h"
#include "decode/image/layout.h"
#include "decode/support/fault.h"

bool elf_open(struct image *image, struct fault *fault);
void elf_list_functions(const struct image *image, uint64_t base, struct function_table *table);
