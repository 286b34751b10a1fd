#include "decode/image/layout.h"

enum { TABLE_LIMIT_BYTES = 256 * 1024 * 1024 };

static const struct image_segment *segment_at(const struct image *image, uint64_t offset)
{
    ARRAY_EACH (segment, &image->segments)
        if (offset - segment->offset < segment->size)
            return segment;
    return NULL;
}

static size_t read_stored(const struct image *image, uint64_t offset, uint8_t *out, size_t size)
{
    const struct image_segment *segment = segment_at(image, offset);
    if (!segment)
        return 0;
    offset -= segment->offset;
    return image->file.read_at(image->file.context, segment->file_offset + offset, out,
                               (size_t)MIN(size, segment->size - offset));
}

size_t image_read(const struct image *image, uint64_t base, uint64_t offset, uint8_t *out,
                  size_t size)
{
    size = read_stored(image, offset, out, size);
    /* A relocated word may straddle either end, and its carry with it. */
    for (size_t i = offset >= 8 ? ARRAY_UP_TO(&image->relocations, offset - 8) : 0;
         i < image->relocations.count && image->relocations.items[i].offset < offset + size; i++) {
        const struct relocation *relocation = &image->relocations.items[i];
        uint8_t word[8] = {0};
        read_stored(image, relocation->offset, word, relocation->size);
        uint64_t value = load_u64(word) + base - image->preferred_base;
        for (uint64_t at = relocation->offset; at < relocation->offset + relocation->size;
             at++, value >>= 8)
            if (at - offset < size)
                out[at - offset] = (uint8_t)value;
    }
    return size;
}

/* A separate debug file does not tell where in the program its code lay, but only how long it is.
 */
static bool is_absent_code_of(const struct image_segment *segment, const struct module *module)
{
    uint64_t span = segment->offset % CODE_PAGE_BYTES + segment->loaded_size;
    return segment->size == 0 && module->size - span < CODE_PAGE_BYTES;
}

uint64_t image_base_in(const struct image *image, const struct module *module)
{
    if (module->file_offset == 0)
        return module->base;
    ARRAY_EACH (segment, &image->segments) {
        if (!segment->is_code)
            continue;
        if (is_absent_code_of(segment, module))
            return module->base - (segment->offset - segment->offset % CODE_PAGE_BYTES);
        if (module->file_offset + CODE_PAGE_BYTES > segment->file_offset &&
            module->file_offset < segment->file_offset + segment->size)
            return module->base - module->file_offset + segment->file_offset - segment->offset;
    }
    return module->base - module->file_offset;
}

struct reader image_load_file(const struct image *image, struct image_table part, struct bytes *out)
{
    uint64_t left = image->file.size - MIN(part.offset, image->file.size);
    size_t size = (size_t)MIN(MIN(part.size, left), TABLE_LIMIT_BYTES);
    out->count = 0;
    bytes_put_space(out, size);
    out->count = size ? image->file.read_at(image->file.context, part.offset, out->items, size) : 0;
    out->items[out->count] = '\0';
    return bytes_reader(out);
}

struct reader image_load(const struct image *image, struct image_table part, struct bytes *out)
{
    const struct image_segment *segment = segment_at(image, part.offset);
    struct image_table stored = {0};
    if (segment)
        stored =
            (struct image_table){segment->file_offset + part.offset - segment->offset,
                                 MIN(part.size, segment->offset + segment->size - part.offset)};
    return image_load_file(image, stored, out);
}
