/* A Windows program or driver: its sections, base relocations, exports, COFF symbols and
 * unwinding table. */
#pragma once

#include "decode/image/functions.h"
#include "decode/image/layout.h"
#include "decode/support/fault.h"

bool pe_open(struct image *image, bool is_loaded, struct fault *fault);
void pe_list_unwinding(const struct image *image, uint64_t base, struct function_table *table);
void pe_list_symbols(const struct image *image, struct symbol_sink sink);
