/* A file of code, read as the loader would lay it out. Offsets count from the image's base, which
 * is where the file's first byte lies. */
#pragma once

#include "decode/image/module.h"
#include "decode/support/bytes.h"
#include "decode/support/file_view.h"

enum image_kind { IMAGE_RAW, IMAGE_ELF, IMAGE_PE };

struct image_segment {
    uint64_t offset, size, file_offset;
    bool is_code;
    uint64_t loaded_size; /* `size` is of what the file holds */
};

struct image_table {
    uint64_t offset, size;
};

struct image {
    struct file_view file;
    enum image_kind kind;
    uint64_t preferred_base, size;
    bool needs_base; /* it has no address of its own */
    bool is_arm64;   /* its names can be read, but its code cannot be decoded */
    struct build_identity identity;
    char pdb_path[CODEVIEW_BYTES]; /* as the linker wrote it, so not to be trusted; or empty */
    ARRAY(struct image_segment) segments;

    /* The rest is for the readers of each kind. */
    bool is_64_bit;
    struct image_table unwinding, exports, sections, coff_symbols;
    unsigned section_names;
    ARRAY(struct relocation {
        uint64_t offset;
        unsigned size;
    }) relocations; /* by offset */
};

/* Reads up to the end of a segment, relocated for `base`. Returns how much that was. */
size_t image_read(const struct image *image, uint64_t base, uint64_t offset, uint8_t *out,
                  size_t size);
/* The base of an image of which the module is a mapping. */
uint64_t image_base_in(const struct image *image, const struct module *module);
/* These replace `out` with as much as there is, ended by a NUL that is not counted. */
struct reader image_load_file(const struct image *image, struct image_table part,
                              struct bytes *out);
struct reader image_load(const struct image *image, struct image_table part, struct bytes *out);
