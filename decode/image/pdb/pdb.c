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
    ARRAY_FREE(&pdb->frame_data.functions);
    ARRAY_FREE(&pdb->publics.by_place);
    pdb_compilands_free(&pdb->compilands);
    pdb_sections_free(&pdb->sections);
    msf_close(&pdb->msf);
    free(pdb);
}

static enum pdb_evidence name_offset(struct pdb *pdb, uint64_t offset, struct source_frames *frames)
{
    uint64_t place;
    struct address_range places;
    if (!pdb_place_of_code(&pdb->sections, offset, &place))
        return PDB_BY_NOTHING;
    enum pdb_evidence evidence = pdb_name_code(pdb, place, frames, &places);
    if (evidence != PDB_BY_NOTHING)
        frames->extent = pdb_stretch_around(&pdb->sections, offset, places);
    return evidence;
}

bool pdb_look_up(struct pdb *pdb, uint64_t offset, struct source_frames *frames)
{
    pdb->msf.damage = NULL;
    return name_offset(pdb, offset, frames) == PDB_BY_PRIVATE;
}

/* There is one frame, whose line may still be right. */
static void forget_function(struct source_frames *frames)
{
    frames->items[0].function[0] = '\0';
    frames->extent = (struct address_range){0};
    if (!frames->items[0].path[0])
        frames_free(frames);
}

static void name_part(struct pdb *pdb, const struct image_function *part,
                      struct source_frames *frames)
{
    struct source_frames whole = {0};
    if (name_offset(pdb, part->whole, &whole) == PDB_BY_PUBLIC &&
        whole.extent.from == part->whole) {
        frames_add(frames, frames_function(&whole), NULL, 0);
        frames->extent = function_range(part);
    }
    frames_free(&whole);
}

void pdb_correct(struct pdb *pdb, const struct function_table *unwinding, uint64_t offset,
                 struct source_frames *frames)
{
    struct address_range own = functions_stretch_at(unwinding, offset), *extent = &frames->extent;
    const struct image_function *function = functions_find(unwinding, offset);
    if (extent->to > 0 && extent->from >= own.from) {
        extent->to = MIN(extent->to, own.to);
        return;
    }
    if (extent->to > 0)
        forget_function(frames);
    if (function && function->whole && frames->count == 0)
        name_part(pdb, function, frames);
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
