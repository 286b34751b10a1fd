#include "decode/image/pdb/publics.h"

#include "decode/image/pdb/records.h"
#include "decode/support/text.h"

#define PUBLICS "its public symbols"

enum { FLAG_CODE = 1, FLAG_FUNCTION = 2 };

struct public_symbol {
    uint32_t flags;
    uint64_t place;
    const char *name; /* a glimpse */
};

/* The address map follows a hash table, and lists the records in the order of their places. */
static bool list_publics(struct msf *msf, struct msf_part rest, struct pdb_publics *publics)
{
    uint8_t record[4];
    if (rest.size == 0)
        return true;
    struct reader header = msf_glimpse(msf, msf_take(&rest, PDB_PUBLICS_HEADER_BYTES));
    msf_take(&rest, read_u32(&header));
    struct msf_part map = msf_take(&rest, read_u32(&header));
    if (!msf_holds(msf, map))
        return false;
    ARRAY_RESERVE(&publics->by_place, (size_t)map.size / sizeof record);
    while (map.size > 0) {
        if (!msf_read(msf, msf_take(&map, sizeof record), record, sizeof record))
            return false;
        *ARRAY_PUSH(&publics->by_place) = (struct pdb_public){.record = load_u32(record)};
    }
    return true;
}

static bool glimpse_public(struct msf *msf, const struct pdb_dbi *dbi, struct pdb_public *public,
                           struct public_symbol *symbol)
{
    uint16_t kind;
    struct reader body = pdb_glimpse_record(msf, dbi->symbol_records, public->record, &kind);
    symbol->flags = read_u32(&body);
    symbol->place = public->place = pdb_read_place(&body);
    symbol->name = pdb_read_name(&body);
    public->is_read = kind == S_PUB32 && !body.overrun;
    return public->is_read || msf_damaged(msf, PUBLICS);
}

/* It reads only those that it compares, which include the two on either side of the answer. */
static bool count_before(struct msf *msf, const struct pdb_dbi *dbi, struct pdb_publics *publics,
                         uint64_t place, size_t *count)
{
    size_t low = 0, high = publics->by_place.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        struct pdb_public *public = &publics->by_place.items[middle];
        if (!public->is_read && !glimpse_public(msf, dbi, public, &(struct public_symbol){0}))
            return false;
        if (public->place < place)
            low = middle + 1;
        else
            high = middle;
    }
    *count = low;
    return true;
}

/* Assemblers flag none of their labels. C++ data and import slots may lie among code too. */
static bool is_function(const struct public_symbol *symbol, const struct pdb_contribution *room)
{
    return symbol->flags & (FLAG_CODE | FLAG_FUNCTION) ||
           (room->is_code && symbol->name[0] != '?' && !text_starts_with(symbol->name, "__imp_"));
}

static char *plain_name(const char *name, bool is_x86)
{
    size_t length = pdb_undecorate(&name, is_x86);
    char *plain = array_duplicate(name, length + 1);
    plain[length] = '\0';
    return plain;
}

char *pdb_public_function_at(struct msf *msf, const struct pdb_dbi *dbi,
                             struct pdb_publics *publics, uint64_t place,
                             struct pdb_contribution *room)
{
    size_t first, end;
    if (!publics->is_listed)
        publics->is_damaged = !list_publics(msf, dbi->publics, publics);
    publics->is_listed = true;
    if (publics->is_damaged) {
        msf_damaged(msf, PUBLICS);
        return NULL;
    }
    if (!count_before(msf, dbi, publics, place + 1, &end) || end == 0)
        return NULL;
    uint64_t start = publics->by_place.items[end - 1].place;
    if (start < room->places.from || !count_before(msf, dbi, publics, start, &first))
        return NULL;

    /* Several share a place when the linker has folded equal functions into one. */
    for (struct public_symbol symbol; first < end; first++) {
        if (!glimpse_public(msf, dbi, &publics->by_place.items[first], &symbol))
            return NULL;
        if (symbol.place != start || !is_function(&symbol, room))
            continue;
        room->places.from = start;
        if (end < publics->by_place.count)
            room->places.to = MIN(room->places.to, publics->by_place.items[end].place);
        return plain_name(symbol.name, dbi->is_x86);
    }
    return NULL;
}

/* On x86, _cdecl, _stdcall@8 and @fastcall@8; and anywhere, vectorcall@@8. */
size_t pdb_undecorate(const char **name, bool is_x86)
{
    const char *whole = *name, *at = strrchr(whole, '@');
    if (whole[0] == '?')
        return strlen(whole);
    bool has_size = at && at > whole + 1 && at[1] && !at[1 + strspn(at + 1, "0123456789")];
    if (has_size && at[-1] == '@')
        return (size_t)(at - 1 - whole);
    if (!is_x86 || !((whole[0] == '_' && whole[1]) || (whole[0] == '@' && has_size)))
        return strlen(whole);
    ++*name;
    return has_size ? (size_t)(at - *name) : strlen(*name);
}
