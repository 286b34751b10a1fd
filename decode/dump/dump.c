#include "decode/dump/reading.h"

#include "decode/support/text.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#define FILETIME_AT_1970 UINT64_C(116444736000000000)

static bool starts_with(const uint8_t *start, size_t size, const char *magic)
{
    return size >= strlen(magic) && memcmp(start, magic, strlen(magic)) == 0;
}

bool dump_recognise(const uint8_t *start, size_t size)
{
    return starts_with(start, size, "PAGEDU64") || starts_with(start, size, "PAGEDUMP") ||
           starts_with(start, size, "MDMP");
}

static int by_base(const void *one, const void *other)
{
    const struct dump_module *const *a = one, *const *b = other;
    return (*a)->base != (*b)->base ? ORDER((*a)->base, (*b)->base) : ORDER(*b, *a);
}

bool dump_open(struct dump *dump, struct file_view file, struct fault *fault)
{
    uint8_t start[8];
    *dump = (struct dump){.file = file};
    size_t size = file.read_at(file.context, 0, start, sizeof start);
    if (!dump_recognise(start, size))
        return fault_set(fault, "it is not a Windows dump");
    bool opened = start[0] == 'M' ? minidump_open(dump, fault) : kernel_file_open(dump, fault);
    ARRAY_EACH (module, &dump->modules)
        *ARRAY_PUSH(&dump->modules_by_base) = module;
    ARRAY_SORT(&dump->modules_by_base, by_base);
    return opened;
}

void dump_close(struct dump *dump)
{
    ARRAY_EACH (module, &dump->modules)
        free(module->path);
    ARRAY_FREE(&dump->modules);
    ARRAY_FREE(&dump->modules_by_base);
    ARRAY_FREE(&dump->process.threads);
    ARRAY_FREE(&dump->ranges);
    ARRAY_FREE(&dump->bitmap.pages_before_block);
}

const struct dump_module *dump_module_at(const struct dump *dump, uint64_t address)
{
    const struct dump_module *below = NULL;
    for (size_t low = 0, high = dump->modules_by_base.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (dump->modules_by_base.items[middle]->base > address) {
            high = middle;
        } else {
            below = dump->modules_by_base.items[middle];
            low = middle + 1;
        }
    }
    return below && address - below->base < below->size ? below : NULL;
}

void dump_add_module(struct dump *dump, struct dump_module module, const char *path)
{
    module.path = array_duplicate(path, strlen(path) + 1);
    *ARRAY_PUSH(&dump->modules) = module;
}

void dump_damaged(struct dump *dump, const char *format, ...)
{
    char sentence[200];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(sentence, sizeof sentence, format, arguments);
    va_end(arguments);
    if (!strstr(dump->damage, sentence) &&
        strlen(dump->damage) + strlen(sentence) + 2 <= sizeof dump->damage)
        text_append(dump->damage, sizeof dump->damage, "%s%s", dump->damage[0] ? " " : "",
                    sentence);
}

void dump_expect(struct dump *dump, uint64_t offset, uint64_t size)
{
    uint64_t end = size > UINT64_MAX - offset ? UINT64_MAX : offset + size;
    if (size > 0)
        dump->wanted_bytes = MAX(dump->wanted_bytes, end);
}

bool dump_read_file(const struct dump *dump, uint64_t offset, void *out, size_t size)
{
    if (offset <= dump->file.size && size <= dump->file.size - offset &&
        dump->file.read_at(dump->file.context, offset, out, size) == size)
        return true;
    memset(out, 0, size);
    return false;
}

void dump_read_file_text(const struct dump *dump, uint64_t offset, uint64_t text_bytes,
                         char out[PATH_BYTES])
{
    uint8_t wide[2 * PATH_BYTES];
    struct reader text = reader_of(wide, (size_t)MIN(text_bytes, sizeof wide));
    dump_read_file(dump, offset, wide, text.left);
    text_read_utf16(&text, out, PATH_BYTES);
}

struct dump_table dump_load_table(struct dump *dump, const char *what, uint64_t offset,
                                  uint64_t count, size_t row_bytes, size_t limit)
{
    if (count > limit) {
        dump_damaged(dump, "It claims %" PRIu64 " %s, and the limit is %zu.", count, what, limit);
        return (struct dump_table){0};
    }
    dump_expect(dump, offset, count * row_bytes);
    uint64_t room = offset < dump->file.size ? dump->file.size - offset : 0;
    struct dump_table table = {.count = (size_t)MIN(count, room / row_bytes)};
    table.rows = array_allocate(table.count, row_bytes);
    if (!dump_read_file(dump, offset, table.rows, table.count * row_bytes))
        table.count = 0;
    return table;
}

struct context_offsets dump_context_offsets(const struct dump *dump)
{
    static const struct context_offsets offsets[MACHINE_COUNT] = {
        [MACHINE_X86] = {0xb8, 0xc4, 4},
        [MACHINE_X64] = {0xf8, 0x98, 8},
        [MACHINE_ARM64] = {0x108, 0x100, 8},
    };
    return offsets[dump->machine];
}

uint64_t dump_filetime_to_unix_ns(uint64_t filetime)
{
    int64_t unix_ns = filetime > FILETIME_AT_1970 ? to_ns(filetime - FILETIME_AT_1970, 100) : 0;
    return unix_ns < TIME_LIMIT_NS ? (uint64_t)unix_ns : 0;
}
