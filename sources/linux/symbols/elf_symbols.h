/* The symbol tables of one build's ELF files, together. Offsets count from the module's base. */
#pragma once

#include "decode/image/functions.h"
#include "sources/linux/symbols/elf_file.h"

struct elf_symbol_table {
    Elf_Data *entries, *names;
    uint64_t base;
};

/* A zeroed one is empty and valid. */
struct elf_symbols {
    ARRAY(struct elf_symbol_table) tables;
    struct function_table functions;
};

/* The file must outlive them. `loaded_base` is where it lay, in case that it is a copy of a
 * process's memory, whose pointers the loader has moved. False if a table is damaged. */
bool elf_symbols_add(struct elf_symbols *symbols, struct elf_file *file, uint64_t loaded_base);
/* After the last is added. The image, which may be closed, adds what only its code shows: the PLT's
 * stubs, and where functions without a size end. */
void elf_symbols_settle(struct elf_symbols *symbols, struct elf_file *image);
void elf_symbols_free(struct elf_symbols *symbols);

/* The function that holds the offset, by its best-known alias. NULL when none is known to. */
const char *elf_symbols_at(const struct elf_symbols *symbols, uint64_t offset,
                           struct address_range *extent);
/* A function or variable of a file with section headers. False also when several local ones have
 * the name, and no global one. */
bool elf_symbols_find(const struct elf_symbols *symbols, const char *name, uint64_t *offset);
/* Without the prefix that glibc gives a function for its own calls. */
const char *elf_symbols_public_name(const char *name);
