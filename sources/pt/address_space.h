/* Which image lies where in one snapshot. */
#pragma once

#include "decode/pt/snapshot.h"
#include "sources/pt/given_image.h"

struct pt_mapping {
    struct address_range range;
    uint64_t base;
    const char *path;          /* of a file on this machine that may hold names; or NULL */
    const struct image *image; /* or NULL */
    bool supplies_code;        /* it is a file, and not the memory itself */
    struct given_image *given; /* that is the file; or NULL */

    struct image own_image;
    uv_file own_file;
    const struct address_space *space;
};

struct address_space {
    struct given_image *images;
    size_t image_count;
    struct pt_snapshot *snapshot;
    const struct file_view *memory;
    ARRAY(struct pt_mapping *) mappings;
};

/* Also adds the modules that the images bring. */
void address_space_build(struct address_space *space);
/* From the process or a dump, up to the first byte that they lack. */
size_t address_space_read_memory(const struct address_space *space, uint64_t address, uint8_t *out,
                                 size_t size);
size_t address_space_read_files(const struct address_space *space, uint64_t address, uint8_t *out,
                                size_t size);
void address_space_free(struct address_space *space);
