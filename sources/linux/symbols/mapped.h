/* Finds the very file that a process has mapped, wherever it has gone: it may be deleted, replaced,
 * only in memory, or under another root. Everything here may block. */
#pragma once

#include "decode/image/loaded.h"
#include "decode/image/module.h"
#include "sources/linux/procfs.h"
#include "sources/linux/symbols/owner.h"

#define VDSO_PATH "[vdso]"

struct mapped_module {
    /* Its texts are those below. A `contents_path` may hold only while the process lives; without
     * a file, its path is only a name. */
    struct module module;
    int file; /* for the caller to close; negative when it is out of reach */
    bool is_elf;
    char path[PATH_MAX], contents_path[ROOT_PATH_BYTES + PATH_MAX], root[ROOT_PATH_BYTES];
};

struct mapped_sink {
    void (*take)(void *context, struct mapped_module *mapped); /* the file is closed afterwards */
    void *context;
};

/* The module of which the mapping is a part. The mapping, and even the process, may be gone by now.
 * False for code that a runtime has generated. */
bool mapped_find(uint32_t tid, struct process_owner owner, const struct code_mapping *mapping,
                 struct mapped_module *mapped);
/* The same for the first code that now lies in the range. */
bool mapped_find_in(uint32_t tid, struct process_owner owner, struct address_range range,
                    struct mapped_module *mapped);
void mapped_list(uint32_t pid, struct mapped_sink sink);

/* Cuts off the " (deleted)" that the kernel appends, and returns whether it was there. */
bool mapped_drop_deleted_mark(char *path);

/* Reads a file's headers. It must stay open, at that place, while the image is used. */
bool mapped_read_file(struct loaded_image *image, const int *file);
/* The image's identity. Without a build id, it also tells this file from any other. */
struct build_identity mapped_identity(const struct loaded_image *image, int file);

/* A module as it lies in a process's memory, which a debugger's rights are needed to read. */
struct mapped_memory {
    int file;
    uint64_t base;
    struct loaded_image image;
};

/* Close it either way. */
bool mapped_open_memory(struct mapped_memory *memory, uint32_t pid, uint64_t base);
void mapped_close_memory(struct mapped_memory *memory);
/* Makes the module, which has its base, the vDSO of that process. False if it is out of reach. */
bool mapped_find_vdso(uint32_t pid, struct module *module);
