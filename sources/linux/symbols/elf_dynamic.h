/* Finds an ELF file's dynamic symbols as the loader does, without section headers. */
#pragma once

#include "sources/linux/symbols/elf_file.h"

/* `loaded_base` is where the file lay, in case that it is a copy of a process's memory: the loader
 * moves the pointers in the dynamic section. False when there are none, or they are damaged. */
bool elf_dynamic_read(const struct elf_file *file, uint64_t loaded_base, Elf_Data **entries,
                      Elf_Data **names);
