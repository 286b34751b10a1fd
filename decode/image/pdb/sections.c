#include "decode/image/pdb/sections.h"

#include "decode/image/pdb/records.h"

enum {
    SECTION_HEADER_BYTES = 40,
    SECTION_LIMIT = UINT16_MAX,
    IMAGE_SCN_MEM_EXECUTE = 0x20000000,
};

static bool read_headers(struct msf *msf, struct msf_part part, struct pdb_sections *sections)
{
    uint8_t header[SECTION_HEADER_BYTES];
    if (part.size == 0 || part.size > SECTION_LIMIT * sizeof header)
        return false;
    while (part.size > 0) {
        if (!msf_read(msf, msf_take(&part, sizeof header), header, sizeof header))
            return false;
        uint32_t virtual_size = load_u32(header + 8), file_size = load_u32(header + 16);
        *ARRAY_PUSH(&sections->all) = (struct pdb_section){
            .rva = load_u32(header + 12),
            .size = virtual_size ? virtual_size : file_size,
            .is_executable = load_u32(header + 36) & IMAGE_SCN_MEM_EXECUTE,
        };
    }
    return sections->all.items[0].rva > 0; /* the image's own headers come first */
}

static bool read_omap(struct msf *msf, struct msf_part part, struct pdb_omap *omap)
{
    uint8_t pair[8];
    ARRAY_RESERVE(omap, (size_t)part.size / sizeof pair);
    while (part.size > 0) {
        if (!msf_read(msf, msf_take(&part, sizeof pair), pair, sizeof pair) ||
            (omap->count > 0 && load_u32(pair) < omap->items[omap->count - 1].from))
            return false;
        *ARRAY_PUSH(omap) = (struct pdb_move){load_u32(pair), load_u32(pair + 4)};
    }
    return omap->count > 0;
}

bool pdb_sections_read(struct msf *msf, const struct pdb_dbi *dbi, struct pdb_sections *sections)
{
    bool is_reordered = dbi->omap_to_original.size > 0 || dbi->omap_from_original.size > 0;
    *sections = (struct pdb_sections){0};
    if (!read_headers(msf, is_reordered ? dbi->original_sections : dbi->sections, sections))
        return msf_damaged(msf, "its section headers");
    if (is_reordered && (!read_omap(msf, dbi->omap_to_original, &sections->to_original) ||
                         !read_omap(msf, dbi->omap_from_original, &sections->from_original)))
        return msf_damaged(msf, "its map of reordered code");
    return true;
}

void pdb_sections_free(struct pdb_sections *sections)
{
    ARRAY_FREE(&sections->all);
    ARRAY_FREE(&sections->to_original);
    ARRAY_FREE(&sections->from_original);
}

static bool translate(const struct pdb_omap *omap, uint64_t *rva)
{
    if (omap->count == 0)
        return true;
    size_t before = ARRAY_UP_TO(omap, *rva);
    if (before == 0 || omap->items[before - 1].to == 0)
        return false;
    *rva = omap->items[before - 1].to + (*rva - omap->items[before - 1].from);
    return true;
}

static const struct pdb_section *section_of(const struct pdb_sections *sections, uint64_t place)
{
    uint64_t index = (place >> 32) - 1;
    return index < sections->all.count ? &sections->all.items[index] : NULL;
}

struct address_range pdb_code_section(const struct pdb_sections *sections, uint64_t place)
{
    const struct pdb_section *section = section_of(sections, place);
    uint64_t start = place - (uint32_t)place;
    return (struct address_range){start,
                                  start + (section && section->is_executable ? section->size : 0)};
}

bool pdb_place_of_linked_code(const struct pdb_sections *sections, uint64_t rva, uint64_t *place)
{
    for (size_t i = 0; i < sections->all.count; i++) {
        const struct pdb_section *section = &sections->all.items[i];
        if (section->is_executable && rva - section->rva < section->size) {
            *place = pdb_place((uint16_t)(i + 1), (uint32_t)(rva - section->rva));
            return true;
        }
    }
    return false;
}

bool pdb_place_of_code(const struct pdb_sections *sections, uint64_t rva, uint64_t *place)
{
    return rva <= UINT32_MAX && translate(&sections->to_original, &rva) &&
           pdb_place_of_linked_code(sections, rva, place);
}

bool pdb_rva_of(const struct pdb_sections *sections, uint64_t place, uint64_t *rva)
{
    const struct pdb_section *section = section_of(sections, place);
    if (!section || (uint32_t)place > section->size)
        return false;
    *rva = (uint64_t)section->rva + (uint32_t)place;
    return translate(&sections->from_original, rva);
}

static struct address_range piece_at(const struct pdb_omap *omap, size_t index)
{
    return (struct address_range){omap->items[index].from, index + 1 < omap->count
                                                               ? omap->items[index + 1].from
                                                               : UINT64_C(1) << 32};
}

/* The part of a piece that came from `original`. It is empty if none did. */
static struct address_range part_from(const struct pdb_omap *omap, size_t index,
                                      struct address_range original)
{
    struct address_range piece = piece_at(omap, index);
    uint64_t source = omap->items[index].to;
    uint64_t from = MAX(source, original.from),
             to = MIN(source + (piece.to - piece.from), original.to);
    if (source == 0 || from >= to)
        return (struct address_range){0};
    return (struct address_range){piece.from + (from - source), piece.from + (to - source)};
}

struct address_range pdb_stretch_around(const struct pdb_sections *sections, uint64_t rva,
                                        struct address_range places)
{
    const struct pdb_omap *omap = &sections->to_original;
    const struct pdb_section *section = section_of(sections, places.from);
    struct address_range original = {(uint64_t)section->rva + (uint32_t)places.from,
                                     (uint64_t)section->rva +
                                         MIN((uint32_t)places.to, section->size)};
    if (omap->count == 0)
        return original;
    size_t own = ARRAY_UP_TO(omap, rva) - 1;
    struct address_range stretch = part_from(omap, own, original), next;
    for (size_t i = own; i > 0 && (next = part_from(omap, i - 1, original)).to == stretch.from; i--)
        stretch.from = next.from;
    for (size_t i = own + 1;
         i < omap->count && (next = part_from(omap, i, original)).from == stretch.to; i++)
        stretch.to = next.to;
    return stretch;
}
