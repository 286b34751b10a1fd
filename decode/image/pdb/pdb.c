#include "decode/image/pdb/pdb.h"

#include "decode/image/pdb/globals.h"
#include "decode/image/pdb/naming.h"

static bool tell_damage(const struct pdb *pdb, struct fault *fault)
{
    return fault_set(fault, "is damaged in %s", pdb->msf.damage);
}

static bool read_headers(struct pdb *pdb, struct file_view file, struct fault *fault)
{
    if (!msf_open(&pdb->msf, file, fault))
        return false;
    if (!pdb_info_read(&pdb->msf, &pdb->info))
        return tell_damage(pdb, fault);
    if (!pdb_has_dbi(&pdb->msf))
        return fault_set(fault, "is a compiler's PDB of types alone; use the linker's");
    return pdb_dbi_read(&pdb->msf, &pdb->dbi) || tell_damage(pdb, fault);
}

bool pdb_read_identity(struct file_view file, struct build_identity *identity, struct fault *fault)
{
    struct pdb pdb = {0};
    bool is_read = read_headers(&pdb, file, fault);
    if (is_read) {
        memcpy(identity->pdb_guid, pdb.info.guid, PDB_GUID_BYTES);
        /* Tools that edit a PDB raise the info stream's age. The DBI stream keeps the linker's. */
        identity->pdb_age = pdb.dbi.age ? pdb.dbi.age : pdb.info.age;
    }
    msf_close(&pdb.msf);
    return is_read;
}

static bool read_layout(struct pdb *pdb, struct fault *fault)
{
    return (pdb_sections_read(&pdb->msf, &pdb->dbi, &pdb->sections) &&
            pdb_compilands_read(&pdb->msf, &pdb->dbi, &pdb->sections, &pdb->compilands)) ||
           tell_damage(pdb, fault);
}

struct pdb *pdb_open(struct file_view file, struct fault *fault)
{
    struct pdb *pdb = array_allocate(1, sizeof *pdb);
    pdb->types.stream = PDB_TPI;
    pdb->ids.stream = PDB_IPI;
    if (read_headers(pdb, file, fault) && read_layout(pdb, fault))
        return pdb;
    pdb_close(pdb);
    return NULL;
}

void pdb_close(struct pdb *pdb)
{
    id_map_free(&pdb->definitions.by_name);
    pdb_types_free(&pdb->ids);
    pdb_types_free(&pdb->types);
    ARRAY_FREE(&pdb->publics.by_place);
    pdb_compilands_free(&pdb->compilands);
    pdb_sections_free(&pdb->sections);
    msf_close(&pdb->msf);
    free(pdb);
}

void pdb_look_up(struct pdb *pdb, uint64_t offset, struct source_frames *frames)
{
    uint64_t place;
    struct address_range places;
    pdb->msf.damage = NULL;
    if (pdb_place_of_code(&pdb->sections, offset, &place) &&
        pdb_name_code(pdb, place, frames, &places))
        frames->extent = pdb_stretch_around(&pdb->sections, offset, places);
}

bool pdb_find_member(struct pdb *pdb, const char *type, const char *member, uint32_t *bytes)
{
    pdb->msf.damage = NULL;
    return pdb_members_find(&pdb->msf, &pdb->types, &pdb->definitions, type, member, bytes);
}

bool pdb_find_symbol(struct pdb *pdb, const char *name, uint64_t *offset)
{
    uint64_t place;
    pdb->msf.damage = NULL;
    return pdb_globals_find(&pdb->msf, &pdb->dbi, &pdb->compilands, name, &place) &&
           pdb_rva_of(&pdb->sections, place, offset);
}

bool pdb_fell_short(const struct pdb *pdb, struct fault *fault)
{
    if (pdb->info.is_fastlink)
        fault_set(fault, "was linked with /DEBUG:FASTLINK, which leaves private names and types in "
                         "the object files; link with /DEBUG:FULL");
    else if (pdb->msf.damage)
        tell_damage(pdb, fault);
    return pdb->info.is_fastlink || pdb->msf.damage;
}
