/* The ELF files of a kernel's build: its vmlinux, and those of its modules. Each comes as a module
 * for search_files, which owns its path. That is only a name, unless a file of the very build lies
 * where a distribution keeps it. */
#pragma once

#include "decode/image/module.h"

/* `name` is a kernel module's, as kallsyms spells it; or NULL for the kernel proper. */
struct module kernel_files_describe(const char *release, const char *name,
                                    const struct build_identity *identity);
/* Of the kernel that runs. It is empty if that does not tell. */
struct build_identity kernel_files_running_identity(const char *name);
