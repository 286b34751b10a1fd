/* An ELF file as the loader sees it: by its segments alone, which is all that stays in memory.
 *
 * The preloaded library uses this too. So it never allocates, keeps no array on the stack, and past
 * the first page reads only what the segments say is readable. */
#pragma once

#include "decode/image/address.h"
#include "decode/image/identity.h"
#include "decode/support/file_view.h"

enum { LOADED_SEGMENT_LIMIT = 32, LOADED_STAMPED_BYTES = 1024 };

struct loaded_image {
    /* Its `local_id` is a stamp: a hash of the first bytes, the same in the file and in memory. */
    struct build_identity identity;
    uint64_t linked_base, size; /* the address that its first byte was linked for, and its reach */

    /* The rest is its own. */
    struct file_view bytes;
    bool is_file;
    unsigned word_bytes;
    size_t segment_count;
    struct loaded_segment {
        uint32_t type, flags;
        uint64_t offset, size, file_offset; /* the first is from the module's base */
    } segments[LOADED_SEGMENT_LIMIT];
    uint8_t scratch[LOADED_STAMPED_BYTES];
};

struct function_sink {
    /* The range is of addresses. The name lasts only for the call. */
    void (*take)(void *context, struct address_range range, const char *name);
    void *context;
};

/* `bytes` is the file, or else memory from the module's base on. Returns false when it finds no
 * segment to load. There is a stamp even then. */
bool loaded_open(struct loaded_image *image, const struct file_view *bytes, bool is_file);
/* The module's base, given that code from this part of the file is mapped at `address`. */
bool loaded_find_base(const struct loaded_image *image, uint64_t address, uint64_t file_offset,
                      uint64_t *base);
bool loaded_holds_code(const struct loaded_image *image, uint64_t offset);
/* False unless it is all in one readable segment. */
bool loaded_read(const struct loaded_image *image, uint64_t offset, void *out, size_t size);
/* Passes on the functions among its dynamic symbols, unless there are more symbols than `limit`. */
void loaded_list_functions(struct loaded_image *image, uint64_t base, uint32_t limit,
                           struct function_sink sink);
