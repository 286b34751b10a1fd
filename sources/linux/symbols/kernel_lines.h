/* Source lines for the kernel that runs, where its debug files are at hand.
 *
 * A monitor should be small, and a vmlinux takes hundreds of megabytes. So a large file is read
 * only if the user named it, or a folder that holds it. */
#pragma once

#include "sources/symbols/providers.h"

/* A zeroed one is empty and valid. */
struct kernel_lines {
    ARRAY(struct kernel_part) parts;
    struct fault problem;
};

/* Adds the frames, and any damage, of the code at `distance` from a symbol. So it does not matter
 * where the kernel was put at boot. `module` is NULL for the kernel proper. */
void kernel_lines_look_up(struct kernel_lines *lines, const char *module, const char *symbol,
                          uint64_t distance, struct symbol_name *name);
void kernel_lines_free(struct kernel_lines *lines);
