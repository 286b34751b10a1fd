/* Only where an ELF file's code lies and where its functions start, which every system's build must
 * be able to tell. Debugging information is left to the system's own symbol library. */
#pragma once

#include "decode/image/functions.h"
#include "decode/image/layout.h"
#include "decode/support/fault.h"

/* What a file holds for a debugger, and where it says that the rest is. */
struct elf_debugging {
    bool has_dwarf, has_symbol_table;
    char link_name[256]; /* from .gnu_debuglink, so not to be trusted; or empty */
    uint32_t link_crc;   /* zlib's CRC-32 of the whole of that file */
};

/* It also opens a separate debug file, whose segments have addresses but no contents. */
bool elf_open(struct image *image, struct fault *fault);
struct elf_debugging elf_read_debugging(const struct image *image);
void elf_list_unwinding(const struct image *image, uint64_t base, struct function_table *table);
/* Without their versions, and with a "name@plt" for each stub of a linkage table. */
void elf_list_symbols(const struct image *image, struct symbol_sink sink);
