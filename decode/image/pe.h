/* A Windows program or driver: its sections, base relocations, exports and unwinding table. */
#pragma once

#include "decode/image/functions.h"
#include "decode/image/layout.h"
#include "decode/support/fault.h"

bool pe_open(struct image *image, bool is_loaded, struct fault *fault);
void pe_list_functions(const struct image *image, uint64_t base, struct function_table *table);
