#include "decode/image/image.h"

#include "decode/image/elf.h"
#include "decode/image/pe.h"

bool image_open(struct image *image, struct file_view file, bool is_loaded, struct fault *fault)
{
    uint8_t start[4] = {0};
    *image = (struct image){.file = file};
    if (file.read_at(file.context, 0, start, sizeof start) == 0)
        return fault_set(fault, "it is empty, or cannot be read");
    if (memcmp(start, "\177ELF", 4) == 0)
        return elf_open(image, fault);
    if (memcmp(start, "MZ", 2) == 0)
        return pe_open(image, is_loaded, fault);
    image->size = file.size;
    image->needs_base = true;
    *ARRAY_PUSH(&image->segments) = (struct image_segment){0, file.size, 0, true};
    return true;
}

void image_close(struct image *image)
{
    ARRAY_FREE(&image->segments);
    ARRAY_FREE(&image->relocations);
}

void image_list_functions(const struct image *image, uint64_t base, struct function_table *table)
{
    if (image->kind == IMAGE_ELF)
        elf_list_functions(image, base, table);
    else if (image->kind == IMAGE_PE)
        pe_list_functions(image, base, table);
}
