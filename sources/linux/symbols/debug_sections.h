/* Reads as much of an ELF file's DWARF as names and lines need, and hands it to libdw.
 *
 * libdwfl is not used: it maps its files, searches for more, and asks debuginfod for the rest. */
#pragma once

#include "sources/linux/symbols/elf_file.h"

#include <elfutils/libdw.h>

/* A zeroed one is closed. */
struct debug_sections {
    Dwarf *dwarf;
    bool has_only_lines; /* its entries cannot be trusted */
    /* What dwz has moved to a file that several share. */
    struct elf_file shared_file;
    Dwarf *shared;
};

bool debug_sections_are_in(const struct elf_file *file);
/* The file must outlive them. There may be a `problem` either way. */
bool debug_sections_open(struct debug_sections *sections, struct elf_file *file,
                         const struct module *module, struct fault *problem);
/* Says that os_may_follow bars the way to a part of the file's DWARF. Returns false. */
bool debug_sections_refuse_part(const struct elf_file *file, const char *path,
                                struct fault *problem);
void debug_sections_close(struct debug_sections *sections);
