#include "decode/image/loaded.h"

#include "decode/support/id_map.h"

enum { SEGMENT_LOAD = 1, SEGMENT_DYNAMIC = 2, SEGMENT_NOTE = 4 };
enum { SEGMENT_EXECUTES = 1, SEGMENT_READS = 4 };
enum { TAG_HASH = 4, TAG_NAMES = 5, TAG_SYMBOLS = 6, TAG_NAMES_SIZE = 10 };
enum { TAG_GNU_HASH = 0x6ffffef5, DYNAMIC_ENTRY_LIMIT = 1024 };
enum { ELF_MAGIC = 0x464c457f, SYMBOL_FUNCTION = 2 };

/* As offsets from the module's base; zero for one that it lacks. */
struct loaded_tables {
    uint64_t hash, gnu_hash, symbols, names, names_bytes;
};

/* A file may end early, and what is mapped past its end reads as zero. */
static struct reader load_start(struct loaded_image *image, uint64_t offset, size_t size)
{
    memset(image->scratch, 0, size);
    image->bytes.read_at(image->bytes.context, offset, image->scratch, size);
    return reader_of(image->scratch, size);
}

/* It overruns at once if the part is not readable. */
static struct reader load(struct loaded_image *image, uint64_t offset, uint64_t size)
{
    size = MIN(size, sizeof image->scratch - 1);
    image->scratch[size] = '\0';
    return reader_of(image->scratch,
                     loaded_read(image, offset, image->scratch, (size_t)size) ? (size_t)size : 0);
}

static void add_segment(struct loaded_image *image, struct reader entry)
{
    unsigned word = image->word_bytes;
    uint32_t type = read_u32(&entry), flags = word == 8 ? read_u32(&entry) : 0;
    uint64_t file_offset = read_pointer(&entry, word), address = read_pointer(&entry, word);
    read_skip(&entry, word);
    uint64_t size = read_pointer(&entry, word), memory_size = read_pointer(&entry, word);
    flags = word == 8 ? flags : read_u32(&entry);
    if ((type != SEGMENT_LOAD && type != SEGMENT_DYNAMIC && type != SEGMENT_NOTE) ||
        image->segment_count == LOADED_SEGMENT_LIMIT)
        return;
    if (type == SEGMENT_LOAD && image->size == 0)
        image->linked_base = address - file_offset;
    if (type == SEGMENT_LOAD)
        image->size = MAX(image->size, address - image->linked_base + memory_size);
    image->segments[image->segment_count++] =
        (struct loaded_segment){type, flags, address, MIN(size, memory_size), file_offset};
}

/* The steps of opening stay apart, so that their frames do not add up on the stack. */
__attribute__((noinline)) static void read_header(struct loaded_image *image)
{
    struct reader header = load_start(image, 0, LOADED_STAMPED_BYTES);
    for (size_t at = 0; at < LOADED_STAMPED_BYTES; at += sizeof(uint64_t))
        image->identity.local_id =
            hash_with(image->identity.local_id + 1, load_u64(image->scratch + at));
    if (read_u32(&header) != ELF_MAGIC)
        return;
    unsigned word = image->word_bytes = read_u8(&header) == 2 ? 8 : 4;
    read_skip(&header, 19 + word);
    uint64_t table = read_pointer(&header, word);
    read_skip(&header, word + 8);
    size_t count = read_u16(&header), entry_bytes = 8 + 6 * word;
    if (!image->is_file && MIN(table, CODE_PAGE_BYTES) + count * entry_bytes > CODE_PAGE_BYTES)
        return;
    for (size_t i = 0; i < count; i++)
        add_segment(image, load_start(image, table + i * entry_bytes, entry_bytes));
    for (size_t i = 0; i < image->segment_count; i++)
        image->segments[i].offset -= image->linked_base;
}

__attribute__((noinline)) static void read_notes(struct loaded_image *image,
                                                 const struct loaded_segment *notes)
{
    identity_read_elf_notes(&image->identity, load(image, notes->offset, notes->size));
}

bool loaded_open(struct loaded_image *image, const struct file_view *bytes, bool is_file)
{
    memset(image, 0, sizeof *image);
    image->bytes = *bytes;
    image->is_file = is_file;
    read_header(image);
    for (size_t i = 0; i < image->segment_count; i++)
        if (image->segments[i].type == SEGMENT_NOTE)
            read_notes(image, &image->segments[i]);
    return image->size > 0;
}

bool loaded_find_base(const struct loaded_image *image, uint64_t address, uint64_t file_offset,
                      uint64_t *base)
{
    for (size_t i = 0; i < image->segment_count; i++) {
        const struct loaded_segment *segment = &image->segments[i];
        struct address_range stored = {segment->file_offset / CODE_PAGE_BYTES * CODE_PAGE_BYTES,
                                       segment->file_offset + segment->size};
        if (segment->type == SEGMENT_LOAD && segment->flags & SEGMENT_EXECUTES &&
            range_holds(stored, file_offset)) {
            *base = address - file_offset + segment->file_offset - segment->offset;
            return true;
        }
    }
    return false;
}

static const struct loaded_segment *segment_at(const struct loaded_image *image, uint64_t offset,
                                               size_t size, uint32_t flag)
{
    for (size_t i = 0; i < image->segment_count; i++) {
        const struct loaded_segment *segment = &image->segments[i];
        if (segment->type == SEGMENT_LOAD && segment->flags & flag && size <= segment->size &&
            offset - segment->offset <= segment->size - size)
            return segment;
    }
    return NULL;
}

bool loaded_holds_code(const struct loaded_image *image, uint64_t offset)
{
    return segment_at(image, offset, 1, SEGMENT_EXECUTES) != NULL;
}

bool loaded_read(const struct loaded_image *image, uint64_t offset, void *out, size_t size)
{
    const struct loaded_segment *segment = segment_at(image, offset, size, SEGMENT_READS);
    if (segment && image->is_file)
        offset += segment->file_offset - segment->offset;
    return segment && image->bytes.read_at(image->bytes.context, offset, out, size) == size;
}

static uint32_t number_at(struct loaded_image *image, uint64_t offset)
{
    struct reader number = load(image, offset, 4);
    return read_u32(&number);
}

/* glibc relocates the addresses there, unless the segment is read-only. Other loaders never do. */
static void find_tables(struct loaded_image *image, const struct loaded_segment *dynamic,
                        uint64_t base, struct loaded_tables *tables)
{
    size_t entry_bytes = 2 * (size_t)image->word_bytes;
    for (size_t i = 0; i < MIN(dynamic->size / entry_bytes, DYNAMIC_ENTRY_LIMIT); i++) {
        struct reader entry = load(image, dynamic->offset + i * entry_bytes, entry_bytes);
        uint64_t tag = read_pointer(&entry, image->word_bytes);
        uint64_t value = read_pointer(&entry, image->word_bytes);
        uint64_t offset = value - (value - base < image->size ? base : image->linked_base);
        switch (tag) {
        case 0: return;
        case TAG_HASH: tables->hash = offset; break;
        case TAG_GNU_HASH: tables->gnu_hash = offset; break;
        case TAG_SYMBOLS: tables->symbols = offset; break;
        case TAG_NAMES: tables->names = offset; break;
        case TAG_NAMES_SIZE: tables->names_bytes = value; break;
        default: break;
        }
    }
}

/* GNU's table has no count: the last symbol ends the chain of the highest bucket. The result may
 * be any number above `limit` when there are more. */
static uint64_t count_symbols(struct loaded_image *image, const struct loaded_tables *tables,
                              uint32_t limit)
{
    if (!tables->gnu_hash)
        return tables->hash ? number_at(image, tables->hash + 4) : 0;
    uint64_t bucket_count = number_at(image, tables->gnu_hash), last = 0;
    uint64_t first = number_at(image, tables->gnu_hash + 4);
    uint64_t filter_words = number_at(image, tables->gnu_hash + 8);
    uint64_t buckets = tables->gnu_hash + 16 + filter_words * image->word_bytes;
    if (bucket_count > limit)
        return bucket_count;
    for (uint64_t i = 0; i < bucket_count; i++) {
        uint32_t symbol = number_at(image, buckets + 4 * i);
        last = MAX(last, symbol);
    }
    while (last >= first && last < limit &&
           !(number_at(image, buckets + 4 * (bucket_count + last - first)) & 1))
        last++;
    return last + 1;
}

static void list_symbol(struct loaded_image *image, const struct loaded_tables *tables,
                        uint64_t index, uint64_t base, struct function_sink sink)
{
    unsigned word = image->word_bytes, entry_bytes = 8 + 2 * word;
    struct reader entry = load(image, tables->symbols + index * entry_bytes, entry_bytes);
    uint32_t name = read_u32(&entry), kind_and_section = word == 8 ? read_u32(&entry) : 0;
    uint64_t address = read_pointer(&entry, word) - image->linked_base + base;
    uint64_t size = read_pointer(&entry, word);
    kind_and_section = word == 8 ? kind_and_section : read_u32(&entry);
    if ((kind_and_section & 0xf) == SYMBOL_FUNCTION && kind_and_section >> 16 && size > 0 &&
        name < tables->names_bytes &&
        load(image, tables->names + name, tables->names_bytes - name).left > 0)
        sink.take(sink.context, (struct address_range){address, address + size},
                  (const char *)image->scratch);
}

void loaded_list_functions(struct loaded_image *image, uint64_t base, uint32_t limit,
                           struct function_sink sink)
{
    struct loaded_tables tables = {0};
    for (size_t i = 0; i < image->segment_count; i++)
        if (image->segments[i].type == SEGMENT_DYNAMIC)
            find_tables(image, &image->segments[i], base, &tables);
    uint64_t count = tables.symbols ? count_symbols(image, &tables, limit) : 0;
    for (uint64_t index = 1; count <= limit && index < count; index++)
        list_symbol(image, &tables, index, base, sink);
}
