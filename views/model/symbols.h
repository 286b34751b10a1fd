/* The names of code addresses, from FACT_SYMBOL and else from FACT_IMAGE. */
#pragma once

#include "views/model/facts.h"

struct code_name {
    char text[TEXT_LIMIT_BYTES]; /* the function, else module+0xoffset, else the bare address */
    char module[128], file[192]; /* empty when not known */
    uint32_t line;
    bool has_function;
};

/* Process 0 is the kernel. A return address is named after the call before it. */
void symbol_name_of(const struct fact_table *facts, uint32_t pid, uint64_t address,
                    bool is_return_address, struct code_name *name);
