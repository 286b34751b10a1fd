#include "decode/image/pe.h"

#include "decode/image/demangle.h"
#include "decode/support/text.h"

enum {
    SIGNATURE = 0x4550,
    MACHINE_386 = 0x14c,
    MACHINE_X64 = 0x8664,
    MACHINE_ARM64 = 0xaa64,
    MAGIC_64_BIT = 0x20b
};
enum {
    DIRECTORY_EXPORTS = 0,
    DIRECTORY_UNWINDING = 3,
    DIRECTORY_RELOCATIONS = 5,
    DIRECTORY_DEBUG = 6
};
enum { DIRECTORIES = 7, DEBUG_ENTRY_BYTES = 28, DEBUG_ENTRY_LIMIT = 32, DEBUG_CODEVIEW = 2 };
enum { RELOCATION_32_BIT = 3, RELOCATION_64_BIT = 10, UNWINDING_IS_CHAINED = 4 << 3 };
enum { HEADERS_LIMIT_BYTES = 16 * 1024, SECTION_RUNS = 0x20000000 };
enum { UNWINDING_ENTRY_BYTES = 12, UNWINDING_CHAIN_LIMIT = 32 };
enum { COFF_SYMBOL_BYTES = 18, COFF_SHORT_NAME_BYTES = 8, COFF_FUNCTION = 2 };
enum { COFF_EXTERNAL = 2, COFF_STATIC = 3 };

static int by_offset(const void *a, const void *b)
{
    return ORDER(((const struct relocation *)a)->offset, ((const struct relocation *)b)->offset);
}

static void read_relocations(struct image *image, struct image_table directory)
{
    struct bytes loaded = {0};
    for (struct reader blocks = image_load(image, directory, &loaded); blocks.left >= 8;) {
        uint32_t page = read_u32(&blocks), size = read_u32(&blocks);
        for (struct reader block = read_part(&blocks, size - 8); block.left >= 2;) {
            unsigned entry = read_u16(&block), type = entry >> 12;
            if (type == RELOCATION_32_BIT || type == RELOCATION_64_BIT)
                *ARRAY_PUSH(&image->relocations) = (struct relocation){
                    (uint64_t)page + (entry & 0xfff), type == RELOCATION_32_BIT ? 4 : 8};
        }
    }
    ARRAY_SORT(&image->relocations, by_offset);
    ARRAY_FREE(&loaded);
}

static void read_codeview(struct image *image, struct reader record)
{
    identity_read_codeview(&image->identity, record);
    const uint8_t *start = read_bytes(&record, 4 + PDB_GUID_BYTES + 4);
    if (start && memcmp(start, "RSDS", 4) == 0)
        text_read_string(&record, image->pdb_path, sizeof image->pdb_path);
}

static void read_debug_directory(struct image *image, struct image_table directory)
{
    struct bytes loaded = {0}, record = {0};
    directory.size = MIN(directory.size, (uint64_t)DEBUG_ENTRY_LIMIT * DEBUG_ENTRY_BYTES);
    struct reader entries = image_load(image, directory, &loaded);
    for (const uint8_t *entry; (entry = read_bytes(&entries, DEBUG_ENTRY_BYTES));) {
        struct image_table place = {load_u32(entry + 20),
                                    MIN(load_u32(entry + 16), CODEVIEW_BYTES)};
        /* A precompiled .NET image names the PDB of its machine code first, and then its IL's. */
        if (load_u32(entry + 12) == DEBUG_CODEVIEW && !identity_has_pdb(&image->identity))
            read_codeview(image, image_load(image, place, &record));
    }
    ARRAY_FREE(&loaded);
    ARRAY_FREE(&record);
}

static void read_section(struct image *image, struct reader entry, bool is_loaded)
{
    read_skip(&entry, 8);
    uint32_t size = read_u32(&entry), offset = read_u32(&entry);
    uint32_t stored_size = read_u32(&entry), file_offset = read_u32(&entry);
    read_skip(&entry, 12);
    bool is_code = read_u32(&entry) & SECTION_RUNS;
    if (!entry.overrun)
        *ARRAY_PUSH(&image->segments) =
            (struct image_segment){offset, is_loaded ? size : stored_size,
                                   is_loaded ? offset : file_offset, is_code, size};
}

bool pe_open(struct image *image, bool is_loaded, struct fault *fault)
{
    struct bytes loaded = {0};
    struct image_table directories[DIRECTORIES] = {0};
    struct reader headers =
        image_load_file(image, (struct image_table){0, HEADERS_LIMIT_BYTES}, &loaded);
    struct reader stub = headers;
    read_skip(&stub, 0x3c);
    read_skip(&headers, read_u32(&stub));
    bool is_signed = read_u32(&headers) == SIGNATURE;
    unsigned machine = read_u16(&headers), section_count = read_u16(&headers);
    image->identity.timestamp = read_u32(&headers);
    image->coff_symbols.offset = read_u32(&headers);
    image->coff_symbols.size = (uint64_t)read_u32(&headers) * COFF_SYMBOL_BYTES;
    if (is_loaded || image->coff_symbols.offset == 0)
        image->coff_symbols.size = 0;
    struct reader optional = read_part(&headers, read_u32(&headers) & 0xffff);

    image->kind = IMAGE_PE;
    image->is_64_bit = read_u16(&optional) == MAGIC_64_BIT;
    read_skip(&optional, image->is_64_bit ? 22 : 26);
    image->preferred_base = read_pointer(&optional, image->is_64_bit ? 8 : 4);
    read_skip(&optional, 24);
    image->size = read_u32(&optional);
    read_skip(&optional, 4);
    image->identity.checksum = read_u32(&optional);
    read_skip(&optional, image->is_64_bit ? 40 : 24);
    for (uint32_t i = 0, count = read_u32(&optional); i < MIN(count, DIRECTORIES); i++) {
        directories[i].offset = read_u32(&optional);
        directories[i].size = read_u32(&optional);
    }
    for (unsigned i = 0; i < section_count; i++)
        read_section(image, read_part(&headers, 40), is_loaded);
    ARRAY_FREE(&loaded);
    if (!is_signed || optional.overrun || image->segments.count == 0)
        return fault_set(fault, "it starts like a Windows program, but its headers are damaged");
    image->is_arm64 = machine == MACHINE_ARM64;
    if (machine != MACHINE_386 && machine != MACHINE_X64 && !image->is_arm64)
        return fault_set(fault,
                         "it is a Windows program for another kind of processor than x86 or ARM64");
    image->exports = directories[DIRECTORY_EXPORTS];
    if (!image->is_arm64) /* whose table has another form */
        image->unwinding = directories[DIRECTORY_UNWINDING];
    read_debug_directory(image, directories[DIRECTORY_DEBUG]);
    if (!is_loaded)
        read_relocations(image, directories[DIRECTORY_RELOCATIONS]);
    return true;
}

/* The entry of a further part of a function leads, perhaps through others, to that of its start. */
static bool read_chained_entry(const struct image *image, uint8_t entry[UNWINDING_ENTRY_BYTES])
{
    uint8_t head[4] = {0};
    uint64_t details = load_u32(entry + 8), next = details - 1;
    if (details % 2 == 0) { /* an odd one points straight at the next entry */
        image_read(image, image->preferred_base, details, head, sizeof head);
        if (!(head[0] & UNWINDING_IS_CHAINED))
            return false;
        next = details + sizeof head + 2 * (uint64_t)round_up(head[2], 2);
    }
    return image_read(image, image->preferred_base, next, entry, UNWINDING_ENTRY_BYTES) ==
           UNWINDING_ENTRY_BYTES;
}

static uint32_t start_of_whole(const struct image *image, const uint8_t *part)
{
    uint8_t entry[UNWINDING_ENTRY_BYTES];
    memcpy(entry, part, sizeof entry);
    for (int links = 0; links < UNWINDING_CHAIN_LIMIT; links++)
        if (!read_chained_entry(image, entry))
            return load_u32(entry);
    return load_u32(part);
}

void pe_list_unwinding(const struct image *image, uint64_t base, struct function_table *table)
{
    struct bytes loaded = {0};
    struct reader list = image_load(image, image->unwinding, &loaded);
    uint32_t previous_end = 0, previous_whole = 0;
    for (const uint8_t *entry; (entry = read_bytes(&list, UNWINDING_ENTRY_BYTES));) {
        uint32_t start = load_u32(entry), end = load_u32(entry + 4);
        if (end <= start)
            continue;
        uint32_t whole = start_of_whole(image, entry);
        if (whole == start)
            functions_add(table, base + start, end - start, NULL);
        else if (previous_end && start == previous_end && whole == previous_whole)
            table->all.items[table->all.count - 1].size += end - start;
        else
            functions_add_part(table, base + start, end - start, base + whole);
        previous_end = end;
        previous_whole = whole;
    }
    ARRAY_FREE(&loaded);
}

/* Linkers put the directory's lists and names within the directory itself. */
static struct reader export_part(const struct image *image, struct reader directory,
                                 uint64_t offset)
{
    read_skip(&directory, offset - image->exports.offset);
    return directory;
}

static bool is_code(const struct image *image, uint64_t offset)
{
    ARRAY_EACH (segment, &image->segments)
        if (segment->is_code && offset - segment->offset < segment->size)
            return true;
    return false;
}

static void list_exports(const struct image *image, struct symbol_sink sink)
{
    struct bytes loaded = {0};
    struct reader directory = image_load(image, image->exports, &loaded), header = directory;
    read_skip(&header, 24);
    uint32_t count = read_u32(&header), addresses = read_u32(&header);
    struct reader names = export_part(image, directory, read_u32(&header));
    struct reader ordinals = export_part(image, directory, read_u32(&header));
    for (uint32_t i = 0; i < count && names.left >= 4 && ordinals.left >= 2; i++) {
        struct reader address =
            export_part(image, directory, addresses + 4ull * read_u16(&ordinals));
        struct reader text = export_part(image, directory, read_u32(&names));
        uint32_t offset = read_u32(&address);
        bool is_forwarded = offset - image->exports.offset < image->exports.size;
        if (!address.overrun && !text.overrun && !is_forwarded)
            sink.take(sink.context,
                      &(struct image_symbol){is_code(image, offset) ? SYMBOL_ENTRY : SYMBOL_DATA,
                                             (const char *)text.next, offset, 0});
    }
    ARRAY_FREE(&loaded);
}

static const char *coff_name(const uint8_t *entry, const struct bytes *strings,
                             char short_name[COFF_SHORT_NAME_BYTES + 1])
{
    if (load_u32(entry) == 0)
        return (const char *)strings->items + MIN(load_u32(entry + 4), strings->count);
    memcpy(short_name, entry, COFF_SHORT_NAME_BYTES);
    short_name[COFF_SHORT_NAME_BYTES] = '\0';
    return short_name;
}

/* On x86 every name gets an underscore. In "_f@8" it is left for demangle, with the rest. */
static const char *without_cdecl_mark(const char *name)
{
    for (size_t i = 0; name[i] && i < MANGLED_LIMIT_BYTES; i++)
        if (name[i] == '@')
            return name;
    return name + (name[0] == '_');
}

static void give_coff_symbol(const struct image *image, const uint8_t *entry,
                             const struct bytes *strings, struct symbol_sink sink)
{
    char short_name[COFF_SHORT_NAME_BYTES + 1];
    unsigned section = load_u16(entry + 12), class = entry[16];
    if (section == 0 || section > image->segments.count ||
        (class != COFF_EXTERNAL && class != COFF_STATIC))
        return;
    const struct image_segment *segment = &image->segments.items[section - 1];
    struct image_symbol symbol = {SYMBOL_DATA, coff_name(entry, strings, short_name),
                                  segment->offset + load_u32(entry + 8), 0};
    bool is_function = (load_u16(entry + 14) >> 4 & 3) == COFF_FUNCTION;
    if (segment->is_code && (is_function || class == COFF_EXTERNAL))
        symbol.kind = is_function ? SYMBOL_FUNCTION : SYMBOL_ENTRY;
    if (!image->is_64_bit)
        symbol.name = without_cdecl_mark(symbol.name);
    sink.take(sink.context, &symbol);
}

/* MinGW's linkers leave these, unless the program is stripped. The long names follow the table. */
static void list_coff_symbols(const struct image *image, struct symbol_sink sink)
{
    struct bytes loaded = {0}, strings = {0};
    struct image_table after = {image->coff_symbols.offset + image->coff_symbols.size, 4};
    struct reader length = image_load_file(image, after, &strings);
    after.size = read_u32(&length);
    image_load_file(image, after, &strings);
    struct reader list = image_load_file(image, image->coff_symbols, &loaded);
    for (const uint8_t *entry; (entry = read_bytes(&list, COFF_SYMBOL_BYTES));) {
        give_coff_symbol(image, entry, &strings, sink);
        read_skip(&list, (uint64_t)entry[17] * COFF_SYMBOL_BYTES); /* its auxiliary entries */
    }
    ARRAY_FREE(&loaded);
    ARRAY_FREE(&strings);
}

void pe_list_symbols(const struct image *image, struct symbol_sink sink)
{
    list_exports(image, sink);
    if (image->coff_symbols.size > 0)
        list_coff_symbols(image, sink);
}
