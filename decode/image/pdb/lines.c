#include "decode/image/pdb/lines.h"

#include "decode/image/pdb/records.h"

#define LINES "its line tables"

enum {
    DEBUG_S_LINES = 0xf2,
    DEBUG_S_FILECHKSMS = 0xf4,
    DEBUG_S_INLINEELINES = 0xf6,
    DEBUG_S_CROSSSCOPEIMPORTS = 0xf7,
    DEBUG_S_CROSSSCOPEEXPORTS = 0xf8,
};

enum {
    TABLE_HEADER_BYTES = 12,
    BLOCK_HEADER_BYTES = 12,
    LINE_BYTES = 8,
    LINE_NUMBER_MASK = 0xffffff,
    ALWAYS_STEP_INTO = 0xfeefee,
    NEVER_STEP_INTO = 0xf00f00,
    INLINEES_HAVE_EXTRA_FILES = 1,
    IMPORT_INDEX_BITS = 20,
    EXPORTER_INDEX_BITS = 11,
};

static bool take_subsection(struct msf *msf, struct msf_part *rest, uint32_t *kind,
                            struct msf_part *body)
{
    uint8_t header[8];
    if (!msf_read(msf, msf_take(rest, sizeof header), header, sizeof header))
        return false;
    *kind = load_u32(header);
    *body = msf_take(rest, load_u32(header + 4));
    msf_take(rest, MIN(-body->size % 4, rest->size));
    return msf_holds(msf, *body);
}

static bool list_table(struct msf *msf, struct msf_part body, uint64_t offset,
                       struct pdb_lines *lines)
{
    struct reader header = msf_glimpse(msf, msf_take(&body, TABLE_HEADER_BYTES));
    uint64_t place = pdb_read_place(&header);
    read_skip(&header, 2); /* whether it has columns, which each block's size allows for */
    spans_add(&lines->tables, pdb_places(place, read_u32(&header)), (uint32_t)offset);
    return !header.overrun;
}

static bool list_inlinees(struct reader list, struct pdb_lines *lines)
{
    uint32_t form = read_u32(&list);
    while (list.left > 0) {
        uint32_t id = read_u32(&list), file = read_u32(&list), line = read_u32(&list);
        if (form == INLINEES_HAVE_EXTRA_FILES)
            read_skip(&list, (uint64_t)read_u32(&list) * 4);
        *ARRAY_PUSH(&lines->inlinees) = (struct pdb_inlinee){id, file, line};
    }
    return !list.overrun && form <= INLINEES_HAVE_EXTRA_FILES;
}

static int compare_inlinees(const void *left, const void *right)
{
    const struct pdb_inlinee *a = left, *b = right;
    return ORDER(a->id, b->id);
}

bool pdb_lines_read(struct msf *msf, struct msf_part subsections, struct pdb_lines *lines)
{
    bool is_whole = msf_holds(msf, subsections);
    *lines = (struct pdb_lines){.subsections = subsections};
    for (struct msf_part rest = subsections, body; is_whole && rest.size > 0;) {
        uint64_t offset = rest.offset - subsections.offset;
        uint32_t kind;
        if (!take_subsection(msf, &rest, &kind, &body))
            return msf_damaged(msf, LINES);
        switch (kind) {
        case DEBUG_S_LINES: is_whole = list_table(msf, body, offset, lines); break;
        case DEBUG_S_INLINEELINES: is_whole = list_inlinees(msf_glimpse(msf, body), lines); break;
        case DEBUG_S_FILECHKSMS: lines->files = body; break;
        case DEBUG_S_CROSSSCOPEIMPORTS: lines->imports = body; break;
        case DEBUG_S_CROSSSCOPEEXPORTS: lines->exports = body; break;
        default: break;
        }
    }
    spans_sort(&lines->tables);
    ARRAY_SORT(&lines->inlinees, compare_inlinees);
    return is_whole || msf_damaged(msf, LINES);
}

void pdb_lines_free(struct pdb_lines *lines)
{
    ARRAY_FREE(&lines->tables);
    ARRAY_FREE(&lines->inlinees);
}

uint32_t pdb_real_line(uint32_t number)
{
    return number == ALWAYS_STEP_INTO || number == NEVER_STEP_INTO ? 0 : number;
}

/* There is a block for each run of lines from one file. Neither blocks nor lines need be in order.
 * Of the lines that start together only the last has any code, but a function's own address stands
 * for the function, and gets its opening line. */
static bool search_blocks(struct reader blocks, uint64_t offset, struct pdb_line *line)
{
    uint32_t nearest = 0;
    while (blocks.left > 0) {
        uint32_t file = read_u32(&blocks), count = read_u32(&blocks), size = read_u32(&blocks);
        struct reader block = read_part(&blocks, (uint64_t)size - BLOCK_HEADER_BYTES);
        struct reader entries = read_part(&block, (uint64_t)count * LINE_BYTES);
        if (entries.overrun)
            return false;
        while (entries.left > 0) {
            uint32_t start = read_u32(&entries), number = read_u32(&entries) & LINE_NUMBER_MASK;
            if (start >= nearest && start <= offset && (offset > 0 || !line->has_file)) {
                nearest = start;
                *line = (struct pdb_line){true, file, pdb_real_line(number)};
            }
        }
    }
    return !blocks.overrun;
}

struct pdb_line pdb_line_at(struct msf *msf, const struct pdb_lines *lines, uint64_t place)
{
    const struct code_span *table = spans_find(&lines->tables, place);
    struct pdb_line line = {0};
    if (!table)
        return line;
    struct msf_part rest = msf_from(lines->subsections, table->value), body;
    uint32_t kind;
    if (take_subsection(msf, &rest, &kind, &body) &&
        search_blocks(msf_glimpse(msf, msf_from(body, TABLE_HEADER_BYTES)), place - table->start,
                      &line))
        return line;
    msf_damaged(msf, LINES);
    return (struct pdb_line){0};
}

struct pdb_line pdb_line_of_inlinee(const struct pdb_lines *lines, uint32_t id)
{
    size_t before = ARRAY_UP_TO(&lines->inlinees, id);
    const struct pdb_inlinee *inlinee = before > 0 ? &lines->inlinees.items[before - 1] : NULL;
    return inlinee && inlinee->id == id ? (struct pdb_line){true, inlinee->file, inlinee->line}
                                        : (struct pdb_line){0};
}

const char *pdb_glimpse_path(struct msf *msf, const struct pdb_info *info,
                             const struct pdb_lines *lines, struct pdb_line line)
{
    uint8_t name[4];
    if (!line.has_file)
        return NULL;
    if (msf_read(msf, msf_from(lines->files, line.file), name, sizeof name))
        return pdb_glimpse_string(msf, info, load_u32(name));
    msf_damaged(msf, LINES);
    return NULL;
}

bool pdb_id_is_imported(uint32_t id)
{
    return id >> (EXPORTER_INDEX_BITS + IMPORT_INDEX_BITS);
}

bool pdb_find_import(struct msf *msf, const struct pdb_lines *lines, uint32_t id,
                     uint32_t *exporter, uint32_t *local_id)
{
    uint32_t exporter_index = id >> IMPORT_INDEX_BITS & ((1u << EXPORTER_INDEX_BITS) - 1);
    struct reader imports = msf_glimpse(msf, lines->imports), ids = {0};
    for (uint32_t i = 0; i <= exporter_index; i++) {
        *exporter = read_u32(&imports);
        ids = read_part(&imports, (uint64_t)read_u32(&imports) * 4);
    }
    read_skip(&ids, (uint64_t)(id & ((1u << IMPORT_INDEX_BITS) - 1)) * 4);
    *local_id = read_u32(&ids);
    return !ids.overrun;
}

bool pdb_find_export(struct msf *msf, const struct pdb_lines *lines, uint32_t local_id,
                     uint32_t *id)
{
    for (struct reader exports = msf_glimpse(msf, lines->exports); exports.left >= 8;) {
        uint32_t local = read_u32(&exports);
        *id = read_u32(&exports);
        if (local == local_id)
            return true;
    }
    return false;
}
