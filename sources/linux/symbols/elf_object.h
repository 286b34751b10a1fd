/* An ELF file that was never linked, as a kernel module is. Its sections have no addresses, and its
 * DWARF is full of holes. */
#pragma once

#include "sources/linux/symbols/elf_file.h"

/* These change only what is in memory, and do nothing to a file that was linked. */

/* Gives the sections addresses one after another, and their symbols with them. */
void elf_object_lay_out(struct elf_file *file);
/* Then fills the holes in the sections that are not loaded. False if some cannot be filled. */
bool elf_object_relocate(struct elf_file *file);
