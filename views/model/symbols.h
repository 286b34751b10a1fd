/* The names of code addresses, from FACT_SYMBOL and FACT_INLINED, and else from FACT_IMAGE. */
#pragma once

#include "decode/stacks/names.h"
#include "views/model/facts.h"

struct code_name {
    char text[TEXT_LIMIT_BYTES]; /* the function, else module+0xoffset, else the bare address */
    char module[MODULE_NAME_BYTES], file[192]; /* empty when not known */
    uint32_t line; /* in that file: of the code, or of the call to what was inlined there */
    bool has_function, is_inlined;
    bool has_library_source; /* its file belongs to a language's own library */
};

/* The function that was really called. Process 0 is the kernel. A return address is named after the
 * call before it. */
void symbol_name_of(const struct fact_table *facts, uint32_t pid, uint64_t address,
                    bool is_return_address, struct code_name *name);
/* How many functions were inlined into that one at the address, each within the one before. */
unsigned symbol_inlined_count(const struct fact_table *facts, uint32_t pid, uint64_t address,
                              bool is_return_address);
/* One of those: 1 is the outermost and their count the innermost. 0 is the called function. */
void symbol_inlined_name(const struct fact_table *facts, uint32_t pid, uint64_t address,
                         bool is_return_address, unsigned depth, struct code_name *name);
/* "parser.c:112", or "" unless both are known. */
struct source_place {
    char text[sizeof((struct code_name *)0)->file + sizeof ":4294967295"];
};
struct source_place symbol_place(const struct code_name *name);
/* For an address that is shown alone, as debuggers write it: "nt!KeSetTimer", "libc.so.6!malloc".
 * Without a function, or in Linux's kernel, it is the name's own text. */
void symbol_with_module(const struct code_name *name, char *text, size_t size);
