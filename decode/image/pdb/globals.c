#include "decode/image/pdb/globals.h"

#include "decode/image/pdb/code.h"
#include "decode/image/pdb/publics.h"

#define GLOBALS "its global symbols"

enum { HASH_HEADER_BYTES = 16, HASH_ENTRY_BYTES = 8 };

struct name_search {
    const struct pdb_dbi *dbi;
    const struct pdb_compilands *compilands;
    const char *name;
    bool is_found, is_ambiguous;
    uint64_t place;
};

static void note_place(struct name_search *search, uint64_t place)
{
    search->is_ambiguous |= search->is_found && place != search->place;
    search->is_found = true;
    search->place = place;
}

static bool is_public_name(const struct name_search *search, const char *name)
{
    size_t length = pdb_undecorate(&name, search->dbi->is_x86);
    return strncmp(name, search->name, length) == 0 && search->name[length] == '\0';
}

/* A reference has a compiland's number, from 1, and an offset in its symbols, in a place's form. */
static bool follow_reference(struct msf *msf, struct name_search *search, uint64_t reference)
{
    struct pdb_code code;
    uint64_t index = (reference >> 32) - 1;
    if (index >= search->compilands->all.count ||
        !pdb_code_read(msf, search->compilands->all.items[index].symbols, (uint32_t)reference,
                       &code))
        return false;
    note_place(search, code.place);
    return true;
}

static bool consider(struct msf *msf, struct name_search *search, uint32_t record)
{
    uint16_t kind;
    struct reader body = pdb_glimpse_record(msf, search->dbi->symbol_records, record, &kind);
    bool is_reference = kind == S_PROCREF || kind == S_LPROCREF;
    if (!is_reference && kind != S_PUB32 && kind != S_GDATA32 && kind != S_LDATA32)
        return !body.overrun;
    read_skip(&body, 4); /* its flags, type or checksum */
    uint64_t place = pdb_read_place(&body);
    const char *name = pdb_read_name(&body);
    if (body.overrun)
        return false;
    if (kind == S_PUB32 ? !is_public_name(search, name) : strcmp(name, search->name) != 0)
        return true;
    if (is_reference)
        return follow_reference(msf, search, place);
    note_place(search, place);
    return true;
}

static int compare_offsets(const void *left, const void *right)
{
    return ORDER(*(const uint32_t *)left, *(const uint32_t *)right);
}

/* An incremental link leaves old records behind, so only those in a hash table count. */
static bool search_table(struct msf *msf, struct name_search *search, struct msf_part rest)
{
    uint8_t header[HASH_HEADER_BYTES], entry[HASH_ENTRY_BYTES];
    if (!msf_read(msf, msf_take(&rest, sizeof header), header, sizeof header))
        return false;
    struct msf_part entries = msf_take(&rest, load_u32(header + 8));
    bool is_whole = msf_holds(msf, entries);
    ARRAY(uint32_t) records = {0};
    while (is_whole && entries.size > 0) {
        is_whole = msf_read(msf, msf_take(&entries, sizeof entry), entry, sizeof entry);
        if (is_whole)
            *ARRAY_PUSH(&records) = load_u32(entry) - 1;
    }
    ARRAY_SORT(&records, compare_offsets); /* to read the file in order */
    for (size_t i = 0; is_whole && i < records.count; i++)
        is_whole = consider(msf, search, records.items[i]);
    ARRAY_FREE(&records);
    return is_whole;
}

bool pdb_globals_find(struct msf *msf, const struct pdb_dbi *dbi,
                      const struct pdb_compilands *compilands, const char *name, uint64_t *place)
{
    struct name_search search = {.dbi = dbi, .compilands = compilands, .name = name};
    if (dbi->publics.size > 0 &&
        !search_table(msf, &search, msf_from(dbi->publics, PDB_PUBLICS_HEADER_BYTES)))
        return msf_damaged(msf, GLOBALS);
    if (!search.is_found && dbi->globals.size > 0 && !search_table(msf, &search, dbi->globals))
        return msf_damaged(msf, GLOBALS);
    *place = search.place;
    return search.is_found && !search.is_ambiguous;
}
