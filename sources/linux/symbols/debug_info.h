/* Frames and lines from an ELF file's DWARF. Each unit is indexed when it is first asked about. */
#pragma once

#include "decode/image/frames.h"
#include "sources/linux/symbols/elf_file.h"

struct debug_info;

/* NULL when the file has none, or it is unreadable. The file and `damage` must outlive it: that
 * gets the first problem that is met, now or later. */
struct debug_info *debug_info_open(struct elf_file *file, const struct module *module,
                                   struct fault *damage);
/* Adds the frames at an offset from the file's base. Where DWARF has a function, it also sets their
 * extent, and `start` to the offset at which that is entered. Else a line may come alone. */
void debug_info_look_up(struct debug_info *info, uint64_t offset, struct source_frames *frames,
                        uint64_t *start);
void debug_info_close(struct debug_info *info);
