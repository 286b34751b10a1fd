/* The layout is in LLVM's "The MSF File Format", and in msf.cpp of Microsoft's microsoft-pdb. */
#include "decode/image/pdb/msf.h"

#include "decode/files/foreign.h"

#include <inttypes.h>

#define MAGIC(text) text, sizeof(text) - 1
#define NIL_STREAM_SIZE UINT32_MAX

static const char signature[32] = "Microsoft C/C++ MSF 7.00\r\n\032DS";

enum {
    SMALLEST_BLOCK_BYTES = 512,
    LARGEST_BLOCK_BYTES = 32768,
    DIRECTORY_LIMIT_MIB = 64,  /* enough for a file of 64 GiB in the usual blocks */
    STREAM_LIMIT = UINT16_MAX, /* their numbers have 16 bits, and the last means none */
    PAGE_BYTES = 4096,
    PAGE_COUNT = 64,
};

struct msf_page {
    uint64_t offset;
    size_t size;
    uint8_t bytes[PAGE_BYTES];
};

static const struct msf_part unreadable = {.offset = UINT64_C(1) << 32};

static bool refuse_foreign(const uint8_t *start, size_t size, struct fault *fault)
{
    static const struct {
        const char *magic;
        size_t size;
        const char *what;
    } kinds[] = {
        {MAGIC("Microsoft C/C++ program database 2.00"),
         "a PDB 2.0, from Visual C++ 6 or older, which waketop does not read"},
        {MAGIC("BSJB"), "a .NET portable PDB, which describes no machine code"},
        {MAGIC("Microsoft MSFZ Container"),
         "a compressed PDB (MSFZ); unpack it with Microsoft's pdbtool"},
        {MAGIC("MSCF"), "a cabinet archive, not a PDB; unpack it with expand or cabextract"},
        {MAGIC("<"), "a web page, not a PDB"},
        {MAGIC("\xef\xbb\xbf<"), "a web page, not a PDB"},
    };
    if (size == 0)
        return fault_set(fault, "is empty");
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (size >= kinds[i].size && memcmp(start, kinds[i].magic, kinds[i].size) == 0)
            return fault_set(fault, "is %s", kinds[i].what);
    const struct foreign_kind *kind = foreign_find(start, size);
    if (kind && !kind->is_trace)
        return fault_set(fault, "is %s, not a PDB", kind->name);
    return fault_set(fault, "is %snot a PDB", foreign_is_text(start, size) ? "text, " : "");
}

static uint64_t blocks_for(const struct msf *msf, uint64_t size)
{
    return (size + msf->block_bytes - 1) / msf->block_bytes;
}

/* Records are small, and mostly read in order, so a few pages spare most calls to the file. */
static bool read_file(struct msf *msf, uint64_t offset, uint8_t *out, size_t size)
{
    size_t skipped = (size_t)(offset % PAGE_BYTES);
    if (skipped + size > PAGE_BYTES)
        return msf->file.read_at(msf->file.context, offset, out, size) == size;
    struct msf_page *page = &msf->pages[offset / PAGE_BYTES % PAGE_COUNT];
    if (page->offset != offset - skipped || page->size < skipped + size) {
        page->offset = offset - skipped;
        page->size = msf->file.read_at(msf->file.context, page->offset, page->bytes, PAGE_BYTES);
    }
    if (page->size < skipped + size)
        return false;
    memcpy(out, page->bytes + skipped, size);
    return true;
}

/* `blocks` must list enough. Those that follow each other in the file are read at once. */
static bool read_blocks(struct msf *msf, const uint8_t *blocks, uint64_t offset, uint8_t *out,
                        size_t size)
{
    while (size > 0) {
        const uint8_t *number = blocks + offset / msf->block_bytes * 4;
        uint64_t first = load_u32(number), skipped = offset % msf->block_bytes, count = 1;
        while (count * msf->block_bytes - skipped < size &&
               load_u32(number + count * 4) == first + count)
            count++;
        size_t run = (size_t)MIN(size, count * msf->block_bytes - skipped);
        if (first == 0 || first + count > msf->block_count ||
            !read_file(msf, first * msf->block_bytes + skipped, out, run))
            return false;
        offset += run;
        out += run;
        size -= run;
    }
    return true;
}

/* The header lists the blocks of a map, which lists those of the directory. */
static bool load_directory(struct msf *msf, struct reader map_blocks, uint32_t size)
{
    struct bytes map = {0};
    size_t map_bytes = (size_t)blocks_for(msf, size) * 4;
    bool is_read =
        size > 0 && blocks_for(msf, size) <= msf->block_count &&
        blocks_for(msf, map_bytes) * 4 <= map_blocks.left &&
        read_blocks(msf, map_blocks.next, 0, bytes_put_space(&map, map_bytes), map_bytes) &&
        read_blocks(msf, map.items, 0, bytes_put_space(&msf->directory, size), size);
    ARRAY_FREE(&map);
    return is_read;
}

static bool list_streams(struct msf *msf)
{
    struct reader directory = bytes_reader(&msf->directory);
    struct reader sizes = read_part(&directory, (uint64_t)read_u32(&directory) * 4);
    uint64_t used = 0;
    while (sizes.left > 0 && msf->streams.count < STREAM_LIMIT) {
        uint32_t size = read_u32(&sizes);
        size = size == NIL_STREAM_SIZE ? 0 : size;
        used += blocks_for(msf, size);
        *ARRAY_PUSH(&msf->streams) =
            (struct msf_stream){size, read_bytes(&directory, blocks_for(msf, size) * 4)};
    }
    /* So the streams together, and whatever is made of them, are bounded by the file's size. */
    return !directory.overrun && used <= msf->block_count;
}

bool msf_open(struct msf *msf, struct file_view file, struct fault *fault)
{
    uint8_t start[SMALLEST_BLOCK_BYTES];
    size_t size = file.read_at(file.context, 0, start, sizeof start);
    *msf = (struct msf){.file = file};
    if (size == 0 || memcmp(start, signature, MIN(size, sizeof signature)) != 0)
        return refuse_foreign(start, size, fault);
    if (size < sizeof start)
        return fault_set(fault, "is cut short, within its header");

    struct reader header = reader_of(start + sizeof signature, size - sizeof signature);
    msf->block_bytes = read_u32(&header);
    read_skip(&header, 4); /* the map of free blocks */
    msf->block_count = read_u32(&header);
    uint32_t directory_bytes = read_u32(&header);
    read_skip(&header, 4);
    uint64_t whole_bytes = (uint64_t)msf->block_count * msf->block_bytes;

    if (msf->block_bytes < SMALLEST_BLOCK_BYTES || msf->block_bytes > LARGEST_BLOCK_BYTES ||
        (msf->block_bytes & (msf->block_bytes - 1)) != 0)
        return fault_set(fault, "is damaged: it claims blocks of %" PRIu32 " bytes",
                         msf->block_bytes);
    if (file.size < whole_bytes)
        return fault_set(fault, "is cut short: it has %" PRIu64 " of its %" PRIu64 " bytes",
                         file.size, whole_bytes);
    if (directory_bytes > DIRECTORY_LIMIT_MIB * MIB && directory_bytes < whole_bytes)
        return fault_set(fault, "has a stream directory of more than the %d MiB that waketop reads",
                         DIRECTORY_LIMIT_MIB);
    msf->pages = array_allocate(PAGE_COUNT, sizeof *msf->pages);
    if (!load_directory(msf, header, directory_bytes) || !list_streams(msf))
        return fault_set(fault, "is damaged in its stream directory");
    return true;
}

void msf_close(struct msf *msf)
{
    ARRAY_FREE(&msf->directory);
    ARRAY_FREE(&msf->streams);
    ARRAY_FREE(&msf->glimpse);
    free(msf->pages);
}

struct msf_part msf_whole(const struct msf *msf, uint32_t stream)
{
    return (struct msf_part){stream, 0,
                             stream < msf->streams.count ? msf->streams.items[stream].size : 0};
}

struct msf_part msf_from(struct msf_part part, uint64_t offset)
{
    return offset > part.size
               ? unreadable
               : (struct msf_part){part.stream, part.offset + offset, part.size - offset};
}

struct msf_part msf_take(struct msf_part *rest, uint64_t size)
{
    struct msf_part first = {rest->stream, rest->offset, size};
    if (size > rest->size)
        first = unreadable;
    *rest = msf_from(*rest, size);
    return first;
}

bool msf_holds(const struct msf *msf, struct msf_part part)
{
    return part.offset + part.size <= msf_whole(msf, part.stream).size;
}

bool msf_read(struct msf *msf, struct msf_part part, void *out, size_t size)
{
    return size <= part.size && msf_holds(msf, part) &&
           (size == 0 ||
            read_blocks(msf, msf->streams.items[part.stream].blocks, part.offset, out, size));
}

struct reader msf_load(struct msf *msf, struct msf_part part, struct bytes *out)
{
    size_t size = (size_t)part.size;
    out->count = 0;
    if (msf_holds(msf, part) &&
        (size == 0 || msf_read(msf, part, bytes_put_space(out, size), size)))
        return bytes_reader(out);
    out->count = 0;
    return (struct reader){.overrun = true};
}

struct reader msf_glimpse(struct msf *msf, struct msf_part part)
{
    return msf_load(msf, part, &msf->glimpse);
}
