#include "decode/dump/memory.h"

#include "decode/support/text.h"

enum {
    PAGE_SHIFT = 12,
    TABLE_SHIFT = 9, /* each level of page table takes this many bits of the address */
    TOP_SHIFT = 39,
    BITMAP_BLOCK_BYTES = 16384,
    BITMAP_BLOCK_BITS = 8 * BITMAP_BLOCK_BYTES,
    ENTRY_VALID = 1 << 0,
    ENTRY_ARM_TABLE = 1 << 1,
    ENTRY_LARGE = 1 << 7,
    ENTRY_PROTOTYPE = 1 << 10,
    ENTRY_TRANSITION = 1 << 11,
};

/* Windows keeps flags of its own above these bits. */
#define FRAME_MASK UINT64_C(0x0000fffffffff000)

void dump_add_range(struct dump *dump, struct dump_range range)
{
    dump_expect(dump, range.offset, range.size);
    if (range.offset >= dump->file.size)
        return;
    range.size = MIN(MIN(range.size, dump->file.size - range.offset), UINT64_MAX - range.address);
    if (range.size > 0)
        *ARRAY_PUSH(&dump->ranges) = range;
}

/* A total order, so that overlaps resolve alike under every qsort. */
static int by_address(const void *one, const void *other)
{
    const struct dump_range *a = one, *b = other;
    if (a->address != b->address)
        return ORDER(a->address, b->address);
    return a->size != b->size ? ORDER(b->size, a->size) : ORDER(a->offset, b->offset);
}

void dump_order_ranges(struct dump *dump)
{
    uint64_t covered_to = 0;
    size_t kept = 0;
    ARRAY_SORT(&dump->ranges, by_address);
    ARRAY_EACH (range, &dump->ranges) {
        uint64_t overlap = covered_to > range->address ? covered_to - range->address : 0;
        if (overlap >= range->size)
            continue;
        covered_to = range->address + range->size;
        dump->ranges.items[kept++] = (struct dump_range){
            range->address + overlap, range->size - overlap, range->offset + overlap};
    }
    dump->ranges.count = kept;
}

/* The rest of the range that holds the address; empty when none does. */
static struct dump_range range_from(const struct dump *dump, uint64_t address)
{
    for (size_t low = 0, high = dump->ranges.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        const struct dump_range *range = &dump->ranges.items[middle];
        uint64_t into = address - range->address;
        if (address < range->address)
            high = middle;
        else if (into >= range->size)
            low = middle + 1;
        else
            return (struct dump_range){address, range->size - into, range->offset + into};
    }
    return (struct dump_range){0};
}

/* Without a popcount instruction, which the baseline x86-64 lacks, this beats the library call. */
static uint64_t count_bits(const uint8_t *bytes, size_t size)
{
    uint64_t count = 0;
    for (size_t at = 0; at < size; at += 8) {
        uint64_t word;
        memcpy(&word, bytes + at, sizeof word);
        word -= word >> 1 & UINT64_C(0x5555555555555555);
        word = (word & UINT64_C(0x3333333333333333)) + (word >> 2 & UINT64_C(0x3333333333333333));
        word = (word + (word >> 4)) & UINT64_C(0x0f0f0f0f0f0f0f0f);
        count += word * UINT64_C(0x0101010101010101) >> 56;
    }
    return count;
}

/* A page lies after as many others as there are set bits below its own. Zero when it is absent. */
static uint64_t find_in_bitmap(struct dump *dump, uint64_t frame)
{
    struct page_bitmap *bitmap = &dump->bitmap;
    uint8_t block[BITMAP_BLOCK_BYTES];
    size_t index = (size_t)(frame / BITMAP_BLOCK_BITS), last = frame % BITMAP_BLOCK_BITS / 8;
    if (frame >= bitmap->bits)
        return 0;
    if (bitmap->pages_before_block.count == 0)
        *ARRAY_PUSH(&bitmap->pages_before_block) = 0;
    for (size_t at; (at = bitmap->pages_before_block.count - 1) < index;) {
        if (!dump_read_file(dump, bitmap->offset + at * sizeof block, block, sizeof block))
            return 0;
        uint64_t pages = bitmap->pages_before_block.items[at] + count_bits(block, sizeof block);
        *ARRAY_PUSH(&bitmap->pages_before_block) = pages;
    }
    if (!dump_read_file(dump, bitmap->offset + index * sizeof block, block, last + 1) ||
        !(block[last] >> frame % 8 & 1))
        return 0;
    block[last] &= (uint8_t)((1u << frame % 8) - 1);
    memset(block + last + 1, 0, 7 - last % 8);
    uint64_t pages = bitmap->pages_before_block.items[index] + count_bits(block, last + 1);
    return bitmap->first_page_offset + pages * DUMP_PAGE_BYTES;
}

/* The place in the file of a physical address, or zero. */
static uint64_t find_physical(struct dump *dump, uint64_t address)
{
    uint64_t frame = address >> PAGE_SHIFT;
    __typeof__(*dump->frames) *cached = &dump->frames[frame % FRAME_CACHE_SIZE];
    if (cached->offset == 0 || cached->frame != frame) {
        cached->frame = frame;
        cached->offset = dump->bitmap.bits ? find_in_bitmap(dump, frame)
                                           : range_from(dump, frame << PAGE_SHIFT).offset;
    }
    return cached->offset ? cached->offset + address % DUMP_PAGE_BYTES : 0;
}

/* Walks the four levels of page tables. The place in the file, or zero. */
static uint64_t find_virtual(struct dump *dump, uint64_t address)
{
    uint64_t table = dump->kernel.page_directory & FRAME_MASK, sign = address >> 47;
    if (sign != 0 && sign != 0x1ffff)
        return 0;
    for (unsigned shift = TOP_SHIFT;; shift -= TABLE_SHIFT) {
        uint8_t bytes[8];
        uint64_t offset = find_physical(dump, table + (address >> shift) % (1 << TABLE_SHIFT) * 8);
        if (!offset || !dump_read_file(dump, offset, bytes, sizeof bytes))
            return 0;
        uint64_t entry = load_u64(bytes), within = (UINT64_C(1) << shift) - 1;
        bool is_valid = entry & ENTRY_VALID;
        /* A page in transition has left its working set, but its frame still holds it. */
        if (!is_valid && (entry & (ENTRY_TRANSITION | ENTRY_PROTOTYPE)) != ENTRY_TRANSITION)
            return 0;
        bool is_large = dump->machine == MACHINE_ARM64 ? !(entry & ENTRY_ARM_TABLE)
                                                       : (entry & ENTRY_LARGE) != 0;
        table = entry & FRAME_MASK;
        if (shift == PAGE_SHIFT || (is_valid && is_large && shift != TOP_SHIFT))
            return find_physical(dump, (table & ~within) | (address & within));
    }
}

static struct dump_range locate(struct dump *dump, uint64_t address)
{
    if (!dump->is_physical)
        return range_from(dump, address);
    uint64_t offset = find_virtual(dump, address);
    return (struct dump_range){address, offset ? DUMP_PAGE_BYTES - address % DUMP_PAGE_BYTES : 0,
                               offset};
}

size_t dump_read(struct dump *dump, uint64_t address, void *out, size_t size)
{
    size_t done = 0;
    while (done < size && address + done >= address) {
        struct dump_range range = locate(dump, address + done);
        size_t wanted = (size_t)MIN(range.size, size - done);
        if (wanted == 0 || range.offset >= dump->file.size)
            break;
        size_t got =
            dump->file.read_at(dump->file.context, range.offset, (char *)out + done, wanted);
        done += got;
        if (got < wanted)
            break;
    }
    return done;
}

bool dump_read_all(struct dump *dump, uint64_t address, void *out, size_t size)
{
    if (dump_read(dump, address, out, size) == size)
        return true;
    memset(out, 0, size);
    return false;
}

bool dump_read_number(struct dump *dump, uint64_t address, size_t size, uint64_t *value)
{
    uint8_t bytes[8] = {0};
    bool found = dump_read_all(dump, address, bytes, size);
    *value = load_u64(bytes);
    return found;
}

void dump_read_string(struct dump *dump, uint64_t address, char out[PATH_BYTES])
{
    uint8_t string[16], wide[2 * PATH_BYTES];
    dump_read_all(dump, address, string, sizeof string);
    struct reader text = reader_of(wide, MIN(load_u16(string), sizeof wide));
    dump_read_all(dump, load_u64(string + 8), wide, text.left);
    text_read_utf16(&text, out, PATH_BYTES);
}

bool dump_list_next(struct dump *dump, struct list_walk *walk)
{
    walk->breaks = !dump_read_number(dump, walk->steps ? walk->node : walk->head, 8, &walk->node);
    walk->loops = !walk->breaks && walk->steps > 0 && walk->node == walk->landmark;
    if ((walk->steps & (walk->steps + 1)) == 0) /* Brent's method: at each power of two */
        walk->landmark = walk->node;
    walk->steps++;
    return !walk->breaks && !walk->loops && walk->node != walk->head;
}
