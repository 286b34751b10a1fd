#include "sources/etw/residents.h"

#include "decode/support/text.h"

/* Past the first, loading the same file again only prolongs its stay: some programs never stop. */
enum { RELOAD_LIMIT = 4096, STAY_LIMIT = 16384 };

static bool may_equal(uint32_t one, uint32_t other)
{
    return one == other || one == 0 || other == 0;
}

/* Each sighting knows only part of an identity, and a load spells its folder unlike an unload. */
static bool may_be_same(const struct module *one, const struct module *other)
{
    const struct build_identity *a = &one->identity, *b = &other->identity;
    return one->base == other->base && may_equal(a->timestamp, b->timestamp) &&
           may_equal(a->checksum, b->checksum) &&
           (!identity_has_pdb(a) || !identity_has_pdb(b) ||
            memcmp(a->pdb_guid, b->pdb_guid, PDB_GUID_BYTES) == 0) &&
           text_equal_ignoring_case(module_name(one), module_name(other));
}

/* A mapping is rounded up to pages, and hot patching adds more, so the least size is the file's.
 * The longest path is the one that has its volume. */
static void complete(struct module *known, const struct module *seen)
{
    struct build_identity *identity = &known->identity;
    known->size = MIN(known->size, seen->size);
    identity->timestamp = MAX(identity->timestamp, seen->identity.timestamp);
    identity->checksum = MAX(identity->checksum, seen->identity.checksum);
    if (identity_has_pdb(&seen->identity))
        identity_set_pdb(identity, seen->identity.pdb_guid, seen->identity.pdb_age,
                         seen->identity.pdb_name);
    if (strlen(seen->path) > strlen(known->path)) {
        free((char *)known->path);
        known->path = text_duplicate(seen->path);
    }
}

static uint32_t resident_for(struct residents *residents, const struct module *module)
{
    for (size_t i = residents->all.count; i-- > 0;) {
        struct resident *resident = &residents->all.items[i];
        if (!may_be_same(&resident->module, module))
            continue;
        if (!resident->is_settled)
            complete(&resident->module, module);
        return (uint32_t)i;
    }
    *ARRAY_PUSH(&residents->all) = (struct resident){.module = module_copy(module)};
    return (uint32_t)residents->all.count - 1;
}

struct resident_stay *residents_stay_at(const struct residents *residents,
                                        struct address_range range, int64_t time_ns)
{
    struct resident_stay *latest = NULL;
    ARRAY_EACH (stay, &residents->stays)
        if (ranges_overlap(module_range(&residents->all.items[stay->resident].module), range) &&
            stay->from_ns <= time_ns && (!latest || stay->from_ns >= latest->from_ns))
            latest = stay;
    return latest;
}

void residents_see(struct residents *residents, const struct module *module,
                   enum sighting_moment moment, int64_t time_ns)
{
    bool fits = module->size > 0 && module->size <= UINT32_MAX &&
                module->size <= UINT64_MAX - module->base; /* a PE file's size has 32 bits */
    if (!fits || residents->stays.count == STAY_LIMIT)
        return;
    uint32_t resident = resident_for(residents, module);
    struct resident_stay *stay =
        residents_stay_at(residents, module_range(&residents->all.items[resident].module), time_ns);
    bool is_reloaded = stay && stay->until_ns <= time_ns && residents->stays.count < RELOAD_LIMIT;
    if (!stay || stay->resident != resident || is_reloaded) {
        int64_t from_ns = arrival_ns(moment, time_ns, stay ? stay->until_ns : ALWAYS_NS);
        stay = ARRAY_PUSH(&residents->stays);
        *stay = (struct resident_stay){resident, from_ns, INT64_MAX};
    }
    if (moment == SEEN_UNLOADING)
        stay->until_ns = time_ns + 1;
    else if (stay->until_ns <= time_ns)
        stay->until_ns = INT64_MAX;
}

static const struct etw_sighting *added_by_merge(const struct sightings *sightings,
                                                 const struct etw_sighting *image,
                                                 enum sighting_kind kind)
{
    enum { LOOK_BACK_LIMIT = 8 };
    size_t at = (size_t)(image - sightings->all.items);
    for (size_t back = 1; back <= MIN(at, LOOK_BACK_LIMIT); back++) {
        const struct etw_sighting *before = image - back;
        if (before->ticks == image->ticks && before->base == image->base && before->kind == kind)
            return before;
    }
    return NULL;
}

void residents_see_image(struct residents *residents, const struct sightings *sightings,
                         const struct etw_sighting *image, int64_t time_ns)
{
    const struct etw_sighting *id = added_by_merge(sightings, image, SIGHTING_IMAGE_ID);
    const struct etw_sighting *pdb = added_by_merge(sightings, image, SIGHTING_PDB);
    struct module module = {image->base, image->size, .path = sighting_text(sightings, image),
                            .identity.timestamp = image->image.timestamp,
                            .identity.checksum = image->image.checksum};
    /* The merge read the disk later, when the file may have been another. */
    if (id && !may_equal(id->image.timestamp, image->image.timestamp))
        id = pdb = NULL;
    if (id && id->size > 0) {
        module.size = MIN(module.size, id->size);
        module.identity.timestamp = MAX(module.identity.timestamp, id->image.timestamp);
    }
    if (pdb)
        identity_set_pdb(&module.identity, pdb->pdb.guid, pdb->pdb.age,
                         sighting_text(sightings, pdb));
    residents_see(residents, &module, image->moment, time_ns);
}

void residents_free(struct residents *residents)
{
    ARRAY_EACH (resident, &residents->all)
        module_free(&resident->module);
    ARRAY_FREE(&residents->all);
    ARRAY_FREE(&residents->stays);
}
