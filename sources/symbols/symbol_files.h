/* What each system supplies to symbols.c. Everything here may block. */
#pragma once

#include "decode/support/bytes.h"
#include "sources/symbols/symbols.h"

struct symbol_name {
    char function[640], module[128], file[192]; /* together they fit a fact's text */
    uint32_t line;
    const char *kernel_obstacle; /* why none of the kernel's routines can be named, or NULL */
};

/* Passes on each module of a running process, or of the kernel. */
void os_list_modules(uint32_t pid, struct module_sink sink);

struct symbol_file;

/* NULL when the file cannot be read, or is not the module's build. */
struct symbol_file *symbol_file_open(const struct module *module);
/* Fills in what it knows of the code at `offset` from the module's base, and leaves the rest. */
void symbol_file_look_up(struct symbol_file *file, uint64_t offset, struct symbol_name *name);
void symbol_file_close(struct symbol_file *file);
