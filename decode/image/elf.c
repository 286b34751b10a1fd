#include "decode/image/elf.h"

#include "decode/image/demangle.h"
#include "decode/support/id_map.h"
#include "decode/support/text.h"

enum { MACHINE_386 = 3, MACHINE_X64 = 62, TYPE_SHARED = 3 };
enum { SEGMENT_LOAD = 1, SEGMENT_NOTE = 4, SEGMENT_UNWINDING = 0x6474e550 };
enum { SECTION_SYMBOLS = 2, SECTION_RELOCATIONS = 4, SECTION_DYNAMIC_SYMBOLS = 11 };
enum { SECTION_NOTES = 7, SECTION_WITHOUT_CONTENTS = 8 };
enum { KIND_VARIABLE = 1, KIND_FUNCTION = 2, KIND_INDIRECT_FUNCTION = 10 };
enum { FIRST_SPECIAL_SECTION = 0xff00, NOTES_LIMIT_BYTES = 4096 };

struct elf_section {
    uint32_t name, type, link;
    uint64_t address, entry_bytes;
    struct image_table stored;
};

struct symbol {
    const char *name;
    uint64_t address, size;
    bool is_function, is_variable; /* that this file defines */
};

struct symbol_table {
    struct bytes entries, names;
};

static unsigned word_bytes(const struct image *image)
{
    return image->is_64_bit ? 8 : 4;
}

/* One that does not exist is empty. */
static struct elf_section section_at(const struct image *image, uint64_t index)
{
    uint8_t bytes[64];
    unsigned word = word_bytes(image);
    size_t size = 16 + 6 * (size_t)word;
    if (index >= image->sections.size ||
        image->file.read_at(image->file.context, image->sections.offset + index * size, bytes,
                            size) != size)
        return (struct elf_section){0};
    struct reader entry = reader_of(bytes, size);
    struct elf_section section = {.name = read_u32(&entry)};
    section.type = read_u32(&entry);
    read_skip(&entry, word);
    section.address = read_pointer(&entry, word);
    section.stored.offset = read_pointer(&entry, word);
    section.stored.size = read_pointer(&entry, word);
    section.link = read_u32(&entry);
    read_skip(&entry, 4 + word);
    section.entry_bytes = read_pointer(&entry, word);
    return section;
}

static void read_notes(struct image *image, struct image_table part)
{
    struct bytes loaded = {0};
    part.size = MIN(part.size, NOTES_LIMIT_BYTES);
    identity_read_elf_notes(&image->identity, image_load_file(image, part, &loaded));
    ARRAY_FREE(&loaded);
}

static void read_segment(struct image *image, struct reader entry)
{
    unsigned word = word_bytes(image);
    uint32_t type = read_u32(&entry), flags = image->is_64_bit ? read_u32(&entry) : 0;
    uint64_t file_offset = read_pointer(&entry, word), address = read_pointer(&entry, word);
    read_skip(&entry, word);
    uint64_t size = read_pointer(&entry, word), loaded_size = read_pointer(&entry, word);
    flags = image->is_64_bit ? flags : read_u32(&entry);
    if (entry.overrun)
        return;
    if (type == SEGMENT_LOAD && image->segments.count == 0)
        image->preferred_base = address - file_offset;
    uint64_t offset = address - image->preferred_base;
    if (type == SEGMENT_LOAD) {
        *ARRAY_PUSH(&image->segments) =
            (struct image_segment){offset, size, file_offset, flags & 1, loaded_size};
        image->size = MAX(image->size, offset + (flags & 1 ? loaded_size : size));
    } else if (type == SEGMENT_UNWINDING) {
        image->unwinding = (struct image_table){offset, size};
    } else if (type == SEGMENT_NOTE) {
        read_notes(image, (struct image_table){file_offset, size});
    }
}

/* In a separate debug file, the segments may still tell where the notes lay in the program. */
static void read_section_notes(struct image *image)
{
    for (uint64_t i = 0; i < image->sections.size && !image->identity.build_id_bytes; i++) {
        struct elf_section section = section_at(image, i);
        if (section.type == SECTION_NOTES)
            read_notes(image, section.stored);
    }
}

bool elf_open(struct image *image, struct fault *fault)
{
    struct bytes loaded = {0};
    struct reader header = image_load_file(image, (struct image_table){0, 64}, &loaded);
    image->kind = IMAGE_ELF;
    image->is_64_bit = read_u64(&header) >> 32 & 2;
    read_skip(&header, 8);
    unsigned word = word_bytes(image), type = read_u16(&header), machine = read_u16(&header);
    read_skip(&header, 4 + word);
    struct image_table segments = {read_pointer(&header, word), 0};
    image->sections.offset = read_pointer(&header, word);
    read_skip(&header, 6);
    unsigned entry_bytes = read_u16(&header);
    segments.size = (uint64_t)entry_bytes * read_u16(&header);
    image->sections.size = read_u32(&header) >> 16;
    image->section_names = read_u16(&header);
    image->needs_base = type == TYPE_SHARED;
    for (struct reader table = image_load_file(image, segments, &loaded); table.left > 0;)
        read_segment(image, read_part(&table, entry_bytes));
    ARRAY_FREE(&loaded);
    read_section_notes(image);
    if (!header.overrun && machine != MACHINE_386 && machine != MACHINE_X64)
        return fault_set(fault, "it is an ELF file for another kind of processor than x86");
    return image->segments.count > 0 ||
           fault_set(fault, "it is an ELF file with nothing to load: an object file, or damaged");
}

static const char *string_at(const struct bytes *strings, uint64_t offset)
{
    return (const char *)strings->items + MIN(offset, strings->count);
}

static void read_debug_link(const struct image *image, struct image_table part,
                            struct elf_debugging *debugging)
{
    struct bytes loaded = {0};
    part.size = MIN(part.size, sizeof debugging->link_name + 4);
    struct reader link = image_load_file(image, part, &loaded);
    const char *name = string_at(&loaded, 0);
    read_skip(&link, (uint64_t)round_up((int64_t)strlen(name) + 1, 4));
    debugging->link_crc = read_u32(&link);
    text_copy(debugging->link_name, sizeof debugging->link_name, link.overrun ? "" : name);
    ARRAY_FREE(&loaded);
}

struct elf_debugging elf_read_debugging(const struct image *image)
{
    struct elf_debugging debugging = {0};
    struct bytes names = {0};
    image_load_file(image, section_at(image, image->section_names).stored, &names);
    for (uint64_t i = 0; i < image->sections.size; i++) {
        struct elf_section section = section_at(image, i);
        const char *name = string_at(&names, section.name);
        if (section.type == SECTION_WITHOUT_CONTENTS || section.stored.size == 0)
            continue;
        if (section.type == SECTION_SYMBOLS)
            debugging.has_symbol_table = true;
        else if (strcmp(name, ".debug_info") == 0 || strcmp(name, ".zdebug_info") == 0)
            debugging.has_dwarf = true;
        else if (strcmp(name, ".gnu_debuglink") == 0)
            read_debug_link(image, section.stored, &debugging);
    }
    ARRAY_FREE(&names);
    return debugging;
}

static void load_symbols(const struct image *image, struct elf_section section,
                         struct symbol_table *symbols)
{
    image_load_file(image, section.stored, &symbols->entries);
    image_load_file(image, section_at(image, section.link).stored, &symbols->names);
}

static bool symbol_at(const struct image *image, const struct symbol_table *symbols, uint64_t index,
                      struct symbol *symbol)
{
    struct reader entry = bytes_reader(&symbols->entries);
    read_skip(&entry, index * (image->is_64_bit ? 24 : 16));
    symbol->name = string_at(&symbols->names, read_u32(&entry));
    uint32_t kind_and_section = image->is_64_bit ? read_u32(&entry) : 0;
    symbol->address = read_pointer(&entry, word_bytes(image));
    symbol->size = read_pointer(&entry, word_bytes(image));
    kind_and_section = image->is_64_bit ? kind_and_section : read_u32(&entry);
    unsigned kind = kind_and_section & 0xf, section = kind_and_section >> 16;
    bool is_defined = section > 0 && section < FIRST_SPECIAL_SECTION;
    symbol->is_function = is_defined && (kind == KIND_FUNCTION || kind == KIND_INDIRECT_FUNCTION);
    symbol->is_variable = is_defined && kind == KIND_VARIABLE;
    return !entry.overrun;
}

static void give_symbol(const struct image *image, const struct symbol *symbol, const char *ending,
                        struct symbol_sink sink)
{
    char name[MANGLED_LIMIT_BYTES];
    size_t size = 0, ending_bytes = strlen(ending) + 1;
    for (; symbol->name[size] && symbol->name[size] != '@' && size < sizeof name - ending_bytes;
         size++)
        name[size] = symbol->name[size];
    memcpy(name + size, ending, ending_bytes);
    struct image_symbol given = {symbol->size ? SYMBOL_FUNCTION : SYMBOL_ENTRY, size ? name : "",
                                 symbol->address - image->preferred_base, symbol->size};
    if (!symbol->is_function)
        given.kind = SYMBOL_DATA;
    sink.take(sink.context, &given);
}

/* A sorted table of where each function starts, which even a stripped file has. */
void elf_list_unwinding(const struct image *image, uint64_t base, struct function_table *table)
{
    enum { USUAL_ENCODINGS = 0x3b031b01 };
    struct bytes loaded = {0};
    struct reader index = image_load(image, image->unwinding, &loaded);
    bool is_usual = read_u32(&index) == USUAL_ENCODINGS;
    for (read_skip(&index, 8); is_usual && index.left >= 8; read_skip(&index, 4))
        functions_add(table, base + image->unwinding.offset + (uint64_t)(int32_t)read_u32(&index),
                      0, NULL);
    ARRAY_FREE(&loaded);
}

/* Each stub of a linkage table jumps through a slot, whose relocation names the function. */
static void list_stubs(const struct image *image, struct elf_section stubs,
                       const struct id_map *slots, const struct symbol_table *symbols,
                       struct symbol_sink sink)
{
    struct bytes code = {0};
    size_t stub_bytes = stubs.entry_bytes == 8 ? 8 : 16;
    image_load_file(image, stubs.stored, &code);
    for (size_t at = 0; at + 6 <= code.count; at++) {
        if (code.items[at] != 0xff || code.items[at + 1] != 0x25)
            continue;
        uint64_t slot = stubs.address + at + 6 + (uint64_t)(int32_t)load_u32(code.items + at + 2);
        struct symbol symbol;
        if (!symbol_at(image, symbols, id_map_get(slots, slot), &symbol))
            continue;
        struct symbol stub = {symbol.name, stubs.address + at - at % stub_bytes, stub_bytes,
                              .is_function = true};
        give_symbol(image, &stub, "@plt", sink);
    }
    ARRAY_FREE(&code);
}

static void map_slots(const struct image *image, struct elf_section relocations,
                      struct id_map *slots)
{
    struct bytes loaded = {0};
    for (struct reader list = image_load_file(image, relocations.stored, &loaded); list.left >= 24;
         read_skip(&list, 8)) {
        uint64_t slot = read_u64(&list);
        uint32_t symbol = (uint32_t)(read_u64(&list) >> 32);
        if (symbol)
            id_map_put(slots, slot, symbol);
    }
    ARRAY_FREE(&loaded);
}

void elf_list_symbols(const struct image *image, struct symbol_sink sink)
{
    struct symbol_table symbols = {0};
    struct elf_section dynamic = {0};
    struct id_map slots = {0};
    struct bytes names = {0};
    struct symbol symbol;
    for (uint64_t i = 0; i < image->sections.size; i++) {
        struct elf_section section = section_at(image, i);
        if (section.type == SECTION_RELOCATIONS && image->is_64_bit &&
            section_at(image, section.link).type == SECTION_DYNAMIC_SYMBOLS)
            map_slots(image, section, &slots);
        if (section.type != SECTION_SYMBOLS && section.type != SECTION_DYNAMIC_SYMBOLS)
            continue;
        dynamic = section.type == SECTION_DYNAMIC_SYMBOLS ? section : dynamic;
        load_symbols(image, section, &symbols);
        for (uint64_t n = 0; symbol_at(image, &symbols, n, &symbol); n++)
            if (symbol.is_function || symbol.is_variable)
                give_symbol(image, &symbol, "", sink);
    }
    load_symbols(image, dynamic, &symbols);
    image_load_file(image, section_at(image, image->section_names).stored, &names);
    for (uint64_t i = 0; slots.count > 0 && i < image->sections.size; i++)
        if (strncmp(string_at(&names, section_at(image, i).name), ".plt", 4) == 0)
            list_stubs(image, section_at(image, i), &slots, &symbols, sink);
    ARRAY_FREE(&symbols.entries);
    ARRAY_FREE(&symbols.names);
    ARRAY_FREE(&names);
    id_map_free(&slots);
}
