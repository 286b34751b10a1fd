/* What ETW records tell of where code lies: images, their identities, and .NET's methods.
 *
 * These hold whole paths, so they never become events or facts. */
#pragma once

#include "decode/etw/record.h"
#include "decode/image/identity.h"
#include "decode/support/bytes.h"

/* Merging a trace adds the first two to each image's record, with that record's time and base. They
 * describe the file as the merge found it on the disk. */
enum sighting_kind {
    SIGHTING_IMAGE_ID,
    SIGHTING_PDB,
    SIGHTING_IMAGE,
    SIGHTING_MANAGED_MODULE, /* the file of some methods */
    SIGHTING_METHOD,
};

enum sighting_moment { SEEN_LOADING, SEEN_IN_RUNDOWN, SEEN_UNLOADING };

struct etw_sighting {
    uint64_t ticks, base, size;
    /* Its path, or a method's name. That is empty unless the runtime was verbose. */
    uint32_t text_at;
    uint8_t kind, moment;
    union {
        struct {
            uint32_t timestamp, checksum; /* zero when not known */
        } image;
        struct {
            uint8_t guid[PDB_GUID_BYTES];
            uint32_t age;
        } pdb;
        struct {
            uint64_t module_id, method_id;
            uint32_t token;
        } managed;
    };
};

/* Those of one pid. A zeroed one is empty and valid. */
struct sightings {
    ARRAY(struct etw_sighting) all;
    struct bytes texts;
};

/* Whether the record is a sighting, and in which process. Drivers are in process 0. It is quick. */
bool sightings_pid_of(const struct etw_record *record, uint32_t *pid);
bool sightings_is_driver(const struct etw_record *record);
/* Adds the kernel's hooks of which that can be true. */
void sightings_add_hooks(struct hook_set *hooks);
/* The same for the events of another provider. Returns how many there are. */
size_t sightings_list_ids(enum etw_provider provider, uint16_t ids[ETW_PROVIDER_ID_LIMIT]);

/* Ignores any other record, and one that is cut short or finds the list full. */
void sightings_add(struct sightings *sightings, const struct etw_record *record);
/* Puts them in time order, with each image's identities just before it. */
void sightings_sort(struct sightings *sightings);
/* Appends copies of `count` of them. */
void sightings_copy(struct sightings *to, const struct sightings *from, size_t first, size_t count);
void sightings_free(struct sightings *sightings);

static inline const char *sighting_text(const struct sightings *sightings,
                                        const struct etw_sighting *sighting)
{
    return (const char *)sightings->texts.items + sighting->text_at;
}
