/* Opens a file of code, of whatever kind. */
#pragma once

#include "decode/image/functions.h"
#include "decode/image/layout.h"
#include "decode/support/fault.h"

/* Anything that is neither ELF nor PE is raw code. With `is_loaded`, the file is a process's
 * memory from the base on. Call image_close either way. */
bool image_open(struct image *image, struct file_view file, bool is_loaded, struct fault *fault);
void image_close(struct image *image);

/* Adds what its symbols, exports and unwinding tables tell. */
void image_list_functions(const struct image *image, uint64_t base, struct function_table *table);
/* The offset of a function or variable. False also when the name has more than one. */
bool image_find_symbol(const struct image *image, const char *name, uint64_t *offset);
