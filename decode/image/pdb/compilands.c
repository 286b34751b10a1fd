#include "decode/image/pdb/compilands.h"

#include "decode/image/pdb/code.h"
#include "decode/support/text.h"

#define CONTRIBUTIONS_V60 (0xeffe0000u + 19970605)
#define CONTRIBUTIONS_V2 (0xeffe0000u + 20140516)

enum {
    COMPILAND_LIMIT = UINT16_MAX + 1,
    NIL_STREAM = UINT16_MAX,
    CONTRIBUTION_BYTES = 28,
    CONTRIBUTION_V2_BYTES = 32,
    IMAGE_SCN_CNT_CODE = 0x20,
    IS_CODE = 1 << 16, /* in a contribution's value, above its compiland's index */
};

static struct pdb_compiland read_compiland(const struct msf *msf, struct reader *list)
{
    struct pdb_compiland compiland = {0};
    size_t left_before = list->left;
    read_skip(list, 4 + CONTRIBUTION_BYTES + 2); /* its first contribution, and flags */
    uint16_t stream = read_u16(list);
    uint32_t symbol_bytes = read_u32(list), c11_bytes = read_u32(list), c13_bytes = read_u32(list);
    read_skip(list, 16); /* about its files */
    compiland.name = text_duplicate(pdb_read_name(list));
    pdb_read_name(list); /* its library */
    read_skip(list, MIN((list->left - left_before) % 4, list->left));
    if (stream != NIL_STREAM) {
        struct msf_part rest = msf_whole(msf, stream);
        compiland.symbols = msf_take(&rest, symbol_bytes);
        msf_take(&rest, c11_bytes); /* lines in the form of the last century */
        compiland.subsections = msf_take(&rest, c13_bytes);
    }
    return compiland;
}

static bool list_compilands(struct msf *msf, struct msf_part part,
                            struct pdb_compilands *compilands)
{
    struct bytes bytes = {0};
    struct reader list = msf_load(msf, part, &bytes);
    while (list.left > 0 && compilands->all.count < COMPILAND_LIMIT)
        *ARRAY_PUSH(&compilands->all) = read_compiland(msf, &list);
    ARRAY_FREE(&bytes);
    return !list.overrun && list.left == 0;
}

static bool list_contributions(struct msf *msf, struct msf_part rest,
                               const struct pdb_sections *sections,
                               struct pdb_compilands *compilands)
{
    uint8_t entry[CONTRIBUTION_BYTES];
    if (rest.size == 0)
        return true;
    struct reader header = msf_glimpse(msf, msf_take(&rest, 4));
    uint32_t version = read_u32(&header);
    if (version != CONTRIBUTIONS_V60 && version != CONTRIBUTIONS_V2)
        return false;
    size_t entry_bytes = version == CONTRIBUTIONS_V2 ? CONTRIBUTION_V2_BYTES : CONTRIBUTION_BYTES;
    while (rest.size > 0) {
        if (!msf_read(msf, msf_take(&rest, entry_bytes), entry, sizeof entry))
            return false;
        uint64_t place = pdb_place(load_u16(entry), load_u32(entry + 4));
        bool is_code = load_u32(entry + 12) & IMAGE_SCN_CNT_CODE;
        if (range_holds(pdb_code_section(sections, place), place))
            spans_add(&compilands->contributions, pdb_places(place, load_u32(entry + 8)),
                      load_u16(entry + 16) | (is_code ? IS_CODE : 0u));
    }
    spans_sort(&compilands->contributions);
    return true;
}

bool pdb_compilands_read(struct msf *msf, const struct pdb_dbi *dbi,
                         const struct pdb_sections *sections, struct pdb_compilands *compilands)
{
    *compilands = (struct pdb_compilands){0};
    if (!list_compilands(msf, dbi->compilands, compilands))
        return msf_damaged(msf, "its list of object files");
    return list_contributions(msf, dbi->contributions, sections, compilands) ||
           msf_damaged(msf, "its section contributions");
}

void pdb_compilands_free(struct pdb_compilands *compilands)
{
    ARRAY_EACH (compiland, &compilands->all) {
        free(compiland->name);
        ARRAY_FREE(&compiland->code);
        pdb_lines_free(&compiland->lines);
    }
    ARRAY_FREE(&compilands->all);
    ARRAY_FREE(&compilands->contributions);
}

/* A part that is damaged anywhere is not trusted at all. */
static void build_index(struct msf *msf, struct pdb_compiland *compiland)
{
    const char *earlier_damage = msf->damage;
    msf->damage = NULL;
    compiland->has_lost_symbols = !pdb_code_list(msf, compiland->symbols, &compiland->code);
    if (compiland->has_lost_symbols)
        ARRAY_FREE(&compiland->code);
    if (!pdb_lines_read(msf, compiland->subsections, &compiland->lines))
        pdb_lines_free(&compiland->lines);
    compiland->is_indexed = true;
    compiland->damage = msf->damage;
    msf->damage = earlier_damage;
}

static struct pdb_compiland *indexed(struct msf *msf, struct pdb_compiland *compiland)
{
    if (!compiland->is_indexed)
        build_index(msf, compiland);
    if (compiland->damage)
        msf_damaged(msf, compiland->damage);
    return compiland;
}

bool pdb_contribution_at(struct msf *msf, struct pdb_compilands *compilands,
                         const struct pdb_sections *sections, uint64_t place,
                         struct pdb_contribution *contribution)
{
    const struct code_span *span = spans_find(&compilands->contributions, place);
    if (!span) {
        *contribution = (struct pdb_contribution){.places = pdb_code_section(sections, place)};
        return compilands->contributions.count == 0 && range_holds(contribution->places, place);
    }
    size_t index = span->value % IS_CODE;
    *contribution = (struct pdb_contribution){
        .places = span_range(span),
        .is_code = span->value & IS_CODE,
        .compiland =
            index < compilands->all.count ? indexed(msf, &compilands->all.items[index]) : NULL,
    };
    return true;
}

struct pdb_compiland *pdb_compiland_named(struct msf *msf, struct pdb_compilands *compilands,
                                          const char *name)
{
    ARRAY_EACH (compiland, &compilands->all)
        if (text_equal_ignoring_case(compiland->name, name))
            return indexed(msf, compiland);
    return NULL;
}
