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
    *ARRAY_PUSH(&image->segments) = (struct image_segment){0, file.size, 0, true, file.size};
    return true;
}

void image_close(struct image *image)
{
    ARRAY_FREE(&image->segments);
    ARRAY_FREE(&image->relocations);
}

static void list_symbols(const struct image *image, struct symbol_sink sink)
{
    if (image->kind == IMAGE_ELF)
        elf_list_symbols(image, sink);
    else if (image->kind == IMAGE_PE)
        pe_list_symbols(image, sink);
}

struct function_listing {
    struct function_table *table;
    uint64_t base;
};

static void add_function(void *context, const struct image_symbol *symbol)
{
    const struct function_listing *listing = context;
    functions_add_symbol(listing->table, listing->base, symbol);
}

void image_list_functions(const struct image *image, uint64_t base, struct function_table *table)
{
    if (image->kind == IMAGE_ELF)
        elf_list_unwinding(image, base, table);
    else if (image->kind == IMAGE_PE)
        pe_list_unwinding(image, base, table);
    list_symbols(image,
                 (struct symbol_sink){add_function, &(struct function_listing){table, base}});
}

struct wanted_symbol {
    const char *name;
    uint64_t offset;
    bool is_found, is_ambiguous;
};

static void note_match(void *context, const struct image_symbol *symbol)
{
    struct wanted_symbol *wanted = context;
    if (strcmp(symbol->name, wanted->name) != 0)
        return;
    wanted->is_ambiguous |= wanted->is_found && wanted->offset != symbol->offset;
    wanted->offset = symbol->offset;
    wanted->is_found = true;
}

bool image_find_symbol(const struct image *image, const char *name, uint64_t *offset)
{
    struct wanted_symbol wanted = {.name = name};
    list_symbols(image, (struct symbol_sink){note_match, &wanted});
    *offset = wanted.offset;
    return wanted.is_found && !wanted.is_ambiguous;
}
