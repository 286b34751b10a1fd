#include "decode/image/pdb/naming.h"

#include "decode/image/pdb/code.h"
#include "decode/image/pdb/ids.h"
#include "decode/image/pdb/sites.h"
#include "decode/support/text.h"

enum { OWNER_LIMIT = 8 }; /* a chunk may belong to a chunk, or a trampoline lead to another */

/* What stands at a place. */
struct found_code {
    struct pdb_contribution contribution;
    const struct code_span *span; /* NULL where no private symbol does */
    struct pdb_code code;
};

static bool locate(struct pdb *pdb, uint64_t place, struct found_code *at)
{
    *at = (struct found_code){0};
    if (!pdb_contribution_at(&pdb->msf, &pdb->compilands, &pdb->sections, place, &at->contribution))
        return false;
    const struct pdb_compiland *compiland = at->contribution.compiland;
    if (!compiland)
        return true;
    at->span = spans_find(&compiland->code, place);
    if (at->span) {
        at->contribution.places = span_range(at->span);
        return pdb_code_read(&pdb->msf, compiland->symbols, at->span->value, &at->code);
    }
    spans_exclude(&compiland->code, place, &at->contribution.places);
    return !compiland->has_lost_symbols;
}

static char *public_name(struct pdb *pdb, uint64_t place, struct pdb_contribution *room)
{
    struct pdb_contribution own = *room;
    char *name = pdb_public_function_at(&pdb->msf, &pdb->dbi, &pdb->publics, place, &own);
    if (name &&
        pdb_frame_data_cut(&pdb->msf, &pdb->dbi, &pdb->sections, &pdb->frame_data, &own.places) &&
        range_holds(own.places, place)) {
        *room = own;
        return name;
    }
    free(name);
    return NULL;
}

/* Of what was just located. A public function cuts the contribution's places down to its own. */
static char *own_name(struct pdb *pdb, uint64_t place, struct found_code *at)
{
    char *name = at->span ? text_duplicate(at->code.name) : NULL;
    if (at->code.kind == PDB_PROCEDURE)
        return name;
    /* Linkers differ in how they spell a thunk, but not its public symbol. */
    char *public = public_name(pdb, place, &at->contribution);
    if (!public)
        return name;
    free(name);
    return public;
}

static bool has_owner(const struct found_code *at)
{
    return at->code.kind == PDB_CHUNK || at->code.kind == PDB_TRAMPOLINE;
}

/* Moves on to the function that a chunk or a trampoline is named for. */
static char *owner_name(struct pdb *pdb, struct found_code *at)
{
    for (int step = 0; step < OWNER_LIMIT; step++) {
        uint64_t place = at->code.owner;
        if (!locate(pdb, place, at))
            break;
        if (!has_owner(at))
            return own_name(pdb, place, at);
    }
    return NULL;
}

/* A chunk's sites lie in its own scope, or else in its procedure's, under the chunk's number. */
static void find_sites(struct pdb *pdb, uint64_t place, const struct found_code *at,
                       const struct found_code *owner, struct pdb_sites *sites)
{
    const struct pdb_compiland *compiland = at->contribution.compiland;
    struct pdb_chunk_offset code = {0, (uint32_t)(place - at->code.place)};
    bool has_procedure = at->code.kind == PDB_CHUNK && owner->code.kind == PDB_PROCEDURE &&
                         owner->contribution.compiland == compiland;
    if (has_procedure)
        code.chunk =
            pdb_chunk_number(&pdb->msf, compiland->symbols, owner->span->value, at->span->value);
    pdb_sites_find(&pdb->msf, at->code.scope, code.chunk, code, sites);
    if (has_procedure && sites->count == 0)
        pdb_sites_find(&pdb->msf, owner->code.scope, 0, code, sites);
}

/* Replaces an imported id with the PDB's own, and returns the compiland that exports it. */
static const struct pdb_compiland *import_id(struct pdb *pdb, const struct pdb_lines *importer,
                                             uint32_t *id)
{
    uint32_t name_offset, local_id;
    const char *name = pdb_find_import(&pdb->msf, importer, *id, &name_offset, &local_id)
                           ? pdb_glimpse_string(&pdb->msf, &pdb->info, name_offset)
                           : NULL;
    const struct pdb_compiland *exporter =
        name ? pdb_compiland_named(&pdb->msf, &pdb->compilands, name) : NULL;
    if (exporter && pdb_find_export(&pdb->msf, &exporter->lines, local_id, id))
        return exporter;
    pdb_types_damaged(&pdb->msf, &pdb->ids);
    return NULL;
}

static void add_inlined(struct pdb *pdb, const struct pdb_lines *lines, const struct pdb_site *site,
                        struct source_frames *frames)
{
    uint32_t id = site->inlinee;
    const struct pdb_lines *files = lines;
    struct pdb_line line = pdb_line_of_inlinee(lines, id);
    bool is_imported = pdb_id_is_imported(id);
    const struct pdb_compiland *exporter = is_imported ? import_id(pdb, lines, &id) : NULL;
    if (exporter && !line.has_file) {
        files = &exporter->lines;
        line = pdb_line_of_inlinee(files, id);
    }
    if (line.has_file) {
        int64_t number = line.number + site->line_delta;
        line.number = number > 0 && number <= UINT32_MAX ? pdb_real_line((uint32_t)number) : 0;
    }
    if (site->has_file) {
        files = lines;
        line = (struct pdb_line){true, site->file, line.number};
    }
    char *name =
        is_imported && !exporter ? NULL : pdb_function_name(&pdb->msf, &pdb->ids, &pdb->types, id);
    const char *path = pdb_glimpse_path(&pdb->msf, &pdb->info, files, line);
    frames_add(frames, name, path, path ? line.number : 0);
    free(name);
}

enum pdb_evidence pdb_name_code(struct pdb *pdb, uint64_t place, struct source_frames *frames,
                                struct address_range *places)
{
    struct found_code at;
    if (!locate(pdb, place, &at))
        return PDB_BY_NOTHING;
    struct found_code owner = at;
    char *name = has_owner(&at) ? owner_name(pdb, &owner) : own_name(pdb, place, &at);
    const struct pdb_compiland *compiland = at.contribution.compiland;
    struct pdb_line line = {0};
    const char *path = NULL;
    if (compiland) {
        struct pdb_sites sites = {0};
        find_sites(pdb, place, &at, &owner, &sites);
        while (sites.count > 0)
            add_inlined(pdb, &compiland->lines, &sites.items[--sites.count], frames);
        ARRAY_FREE(&sites);
        line = pdb_line_at(&pdb->msf, &compiland->lines, place);
        path = pdb_glimpse_path(&pdb->msf, &pdb->info, &compiland->lines, line);
    }
    enum pdb_evidence evidence = at.span ? PDB_BY_PRIVATE : name ? PDB_BY_PUBLIC : PDB_BY_NOTHING;
    if (name || path || frames->count > 0)
        frames_add(frames, name, path, path ? line.number : 0);
    free(name);
    *places = at.contribution.places;
    return frames->count > 0 ? evidence : PDB_BY_NOTHING;
}
