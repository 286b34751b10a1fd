#include "tests/support/pdb_builder.h"

#include "tests/support/check.h"

enum {
    INFO = 1,
    TPI,
    DBI,
    IPI,
    STRINGS,
    GLOBALS,
    PUBLICS,
    SYMBOL_RECORDS,
    SECTIONS,
    ORIGINAL_SECTIONS,
    OMAP_TO,
    OMAP_FROM,
    FPO,
    FRAME_DATA,
    TPI_HASH,
    IPI_HASH,
    FIRST_COMPILAND,
    STREAM_COUNT = FIRST_COMPILAND + PLANNED_COMPILANDS,
    NO_STREAM = 0xffff,
    FIRST_TYPE_INDEX = 0x1000,
    TYPES_PER_RUN = 4,
};

static void put_listed(struct bytes *out, const char *layout, va_list values)
{
    for (; *layout; layout++) {
        if (*layout == 's') {
            const char *name = va_arg(values, const char *);
            bytes_put(out, name, strlen(name) + 1);
        } else if (*layout == 'x') {
            put_hex(out, va_arg(values, const char *));
        } else if (*layout != ' ') {
            bytes_put_integer(out, va_arg(values, unsigned), (size_t)(*layout - '0'));
        }
    }
}

void put_fields(struct bytes *out, const char *layout, ...)
{
    va_list values;
    va_start(values, layout);
    put_listed(out, layout, values);
    va_end(values);
}

static void pad(struct bytes *out, size_t multiple)
{
    while (out->count % multiple != 0)
        bytes_put_u8(out, 0);
}

static void overwrite(struct bytes *out, size_t offset, size_t value, size_t size)
{
    for (size_t i = 0; i < size; i++)
        out->items[offset + i] = (uint8_t)(value >> 8 * i);
}

static void put_all(struct bytes *out, struct bytes *part)
{
    bytes_put(out, part->items, part->count);
    ARRAY_FREE(part);
}

uint32_t plan_symbol(struct bytes *symbols, unsigned kind, const char *layout, ...)
{
    if (symbols->count == 0)
        put_fields(symbols, "4", 4);
    size_t start = symbols->count;
    va_list values;
    va_start(values, layout);
    put_fields(symbols, "22", 0, kind);
    put_listed(symbols, layout, values);
    va_end(values);
    pad(symbols, 4);
    overwrite(symbols, start, symbols->count - start - 2, 2);
    return (uint32_t)start;
}

void plan_end(struct bytes *symbols, uint32_t opening, unsigned kind)
{
    overwrite(symbols, opening + 8, plan_symbol(symbols, kind, ""), 4);
}

uint32_t plan_type(struct planned_types *types, unsigned kind, const char *layout, ...)
{
    struct bytes *out = &types->records;
    size_t start = out->count;
    if (types->count % TYPES_PER_RUN == 0)
        put_fields(&types->runs, "44", FIRST_TYPE_INDEX + types->count, (unsigned)start);
    va_list values;
    va_start(values, layout);
    put_fields(out, "22", 0, kind);
    put_listed(out, layout, values);
    va_end(values);
    while (out->count % 4 != 0)
        bytes_put_u8(out, (uint8_t)(0xf4 - out->count % 4));
    overwrite(out, start, out->count - start - 2, 2);
    return FIRST_TYPE_INDEX + types->count++;
}

void plan_subsection(struct bytes *subsections, unsigned kind, const char *layout, ...)
{
    put_fields(subsections, "44", kind, 0);
    size_t start = subsections->count;
    va_list values;
    va_start(values, layout);
    put_listed(subsections, layout, values);
    va_end(values);
    overwrite(subsections, start - 4, subsections->count - start, 4);
    pad(subsections, 4);
}

uint32_t plan_string(struct pdb_plan *plan, const char *text)
{
    uint32_t offset = (uint32_t)plan->strings.count;
    put_fields(&plan->strings, "s", text);
    return offset;
}

void plan_public(struct pdb_plan *plan, unsigned flags, unsigned section, unsigned offset,
                 const char *name)
{
    put_fields(&plan->publics, "4",
               plan_symbol(&plan->symbol_records, 0x110e, "442s", flags, offset, section, name));
}

static unsigned size_of(const struct bytes *bytes)
{
    return (unsigned)bytes->count;
}

static void put_info(struct bytes *out, const struct pdb_plan *plan)
{
    put_fields(out, "444", 20000404, 0, PLANNED_AGE + 2);
    bytes_put(out, PLANNED_GUID, 16);
    put_fields(out, "4ss 44 44 4 44 44 4 4", 17, "/LinkInfo", "/names", 2, 4, 1, 3, 0, 0, 0, 10,
               STRINGS, 0, 20140508);
    if (plan->is_fastlink)
        bytes_put(out, "MINI", 4);
}

static void put_types(struct bytes *streams, unsigned own, unsigned hash,
                      struct planned_types *types)
{
    if (types->count > 0)
        put_fields(&streams[own], "44444 22 44 44 44 44", 20040203, 56, FIRST_TYPE_INDEX,
                   FIRST_TYPE_INDEX + types->count, size_of(&types->records), hash, NO_STREAM, 4,
                   0x3ffff, 0, 0, 0, size_of(&types->runs), 0, 0);
    put_all(&streams[own], &types->records);
    put_all(&streams[hash], &types->runs);
}

/* Without its buckets. */
static void put_hash_table(struct bytes *out, const struct bytes *offsets)
{
    put_fields(out, "4444", UINT32_MAX, 0xf12f091a, 2 * size_of(offsets), 0);
    for (size_t i = 0; i < offsets->count; i += 4)
        put_fields(out, "44", load_u32(offsets->items + i) + 1, 1);
}

static void put_compilands(struct bytes *list, struct bytes *streams, struct pdb_plan *plan)
{
    for (unsigned i = 0; i < PLANNED_COMPILANDS && plan->compilands[i].name; i++) {
        struct planned_compiland *compiland = &plan->compilands[i];
        bool has_stream = compiland->symbols.count + compiland->subsections.count > 0;
        memset(bytes_put_space(list, 34), 0, 34);
        put_fields(list, "2444 4444 ss", has_stream ? FIRST_COMPILAND + i : NO_STREAM,
                   size_of(&compiland->symbols), 0, size_of(&compiland->subsections), 0, 0, 0, 0,
                   compiland->name, "some.lib");
        pad(list, 4);
        put_all(&streams[FIRST_COMPILAND + i], &compiland->symbols);
        put_all(&streams[FIRST_COMPILAND + i], &compiland->subsections);
    }
}

static void put_dbi(struct bytes *streams, struct pdb_plan *plan)
{
    struct bytes list = {0}, contributions = {0}, *out = &streams[DBI];
    put_compilands(&list, streams, plan);
    put_fields(&contributions, "4", plan->has_v2_contributions ? 0xf13151e4 : 0xf12eba2d);
    for (size_t i = 0; i < plan->contributions.count; i += 28) {
        bytes_put(&contributions, plan->contributions.items + i, 28);
        if (plan->has_v2_contributions)
            put_fields(&contributions, "4", 1);
    }
    ARRAY_FREE(&plan->contributions);
    put_fields(out, "444 222222 44444444 224", UINT32_MAX, 19990903, PLANNED_AGE, GLOBALS, 0x8e00,
               PUBLICS, 0, SYMBOL_RECORDS, 0, size_of(&list), size_of(&contributions), 4, 4, 0, 0,
               22, 0, 0, plan->is_x86 ? 0x14c : 0x8664, 0);
    put_all(out, &list);
    put_all(out, &contributions);
    put_fields(out, "44 2x222x22", 0, 0, FPO, "ffff ffff", OMAP_TO, OMAP_FROM, SECTIONS,
               "ffff ffff ffff", FRAME_DATA, ORIGINAL_SECTIONS);
}

/* Appends the stream's blocks to the file, and their numbers to the list. */
static void put_blocks(struct bytes *file, struct bytes *list, struct bytes *stream,
                       const struct pdb_plan *plan)
{
    size_t size = plan->block_bytes, first = file->count / size;
    pad(stream, size);
    size_t count = stream->count / size;
    for (size_t i = 0; i < count; i++) {
        size_t other = plan->is_scattered ? count - 1 - i : i;
        bytes_put(file, stream->items + other * size, size);
        put_fields(list, "4", (unsigned)(first + other));
    }
    ARRAY_FREE(stream);
}

static struct bytes contain(struct bytes *streams, const struct pdb_plan *plan)
{
    struct bytes file = {0}, directory = {0}, map = {0}, header = {0};
    memset(bytes_put_space(&file, plan->block_bytes), 0, plan->block_bytes);
    put_fields(&directory, "4", STREAM_COUNT + plan->spare_streams);
    for (size_t i = 0; i < STREAM_COUNT + plan->spare_streams; i++)
        put_fields(&directory, "4",
                   i < STREAM_COUNT && streams[i].count > 0 ? size_of(&streams[i]) : UINT32_MAX);
    for (size_t i = 0; i < STREAM_COUNT; i++)
        put_blocks(&file, &directory, &streams[i], plan);
    put_fields(&header, "sx 44444", "Microsoft C/C++ MSF 7.00\r\n\032DS", "0000", plan->block_bytes,
               1, 0, size_of(&directory), 0);
    put_blocks(&file, &map, &directory, plan);
    put_blocks(&file, &header, &map, plan);
    overwrite(&header, 40, file.count / plan->block_bytes, 4);
    memcpy(file.items, header.items, header.count);
    ARRAY_FREE(&header);
    return file;
}

struct bytes planned_pdb(struct pdb_plan *plan)
{
    struct bytes streams[STREAM_COUNT] = {
        [SYMBOL_RECORDS] = plan->symbol_records,
        [SECTIONS] = plan->sections,
        [ORIGINAL_SECTIONS] = plan->original_sections,
        [OMAP_TO] = plan->omap_to_original,
        [OMAP_FROM] = plan->omap_from_original,
        [FPO] = plan->fpo,
        [FRAME_DATA] = plan->frame_data,
    };
    plan->block_bytes = plan->block_bytes ? plan->block_bytes : 512;
    put_info(&streams[INFO], plan);
    put_dbi(streams, plan);
    put_types(streams, TPI, TPI_HASH, &plan->types);
    put_types(streams, IPI, IPI_HASH, &plan->ids);
    put_fields(&streams[STRINGS], "444", 0xeffeeffe, 1, size_of(&plan->strings));
    put_all(&streams[STRINGS], &plan->strings);
    put_hash_table(&streams[GLOBALS], &plan->globals);
    ARRAY_FREE(&plan->globals);
    put_fields(&streams[PUBLICS], "4444444", 16 + 2 * size_of(&plan->publics),
               size_of(&plan->publics), 0, 0, 0, 0, 0);
    put_hash_table(&streams[PUBLICS], &plan->publics);
    put_all(&streams[PUBLICS], &plan->publics);
    return contain(streams, plan);
}
