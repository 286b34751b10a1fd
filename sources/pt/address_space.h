/* Between the furnisher's files: which image lies where in one snapshot. */
#pragma once

#include "decode/support/id_map.h"
#include "sources/pt/code_loader.h"

struct placement {
    struct address_range range;
    uint64_t base;
    const char *path;          /* of a file on this machine that may hold names; or NULL */
    const struct image *image; /* or NULL */
    bool supplies_code;        /* it is a file, and not the memory itself */
    struct given_image *given; /* that is the file; or NULL */

    struct image own_image;
    uv_file own_file;
    const struct layout *layout;
};

struct layout {
    struct furnisher *furnisher;
    struct pt_snapshot *snapshot;
    const struct file_view *memory;
    ARRAY(struct placement *) placements;
};

/* placement.c */
/* Also adds the modules that the images bring. */
void layout_build(struct layout *layout);
/* From the process or a dump, up to the first byte that they lack. */
size_t layout_read_memory(const struct layout *layout, uint64_t address, uint8_t *out, size_t size);
size_t layout_read_files(const struct layout *layout, uint64_t address, uint8_t *out, size_t size);
void layout_free(struct layout *layout);

/* names.c */
/* Lists the functions that lie in the snapshot's code. The keys of `visited` are addresses that
 * ran, by which functions are found that no table lists. */
void name_functions(const struct layout *layout, const struct id_map *visited);
