/* The modules of one address space, and the time for which each lay there. */
#pragma once

#include "decode/etw/sightings.h"
#include "decode/image/module.h"

/* From before the capture began. */
#define ALWAYS_NS INT64_C(-1)

/* One build of a file at one address, however often it is loaded there. */
struct resident {
    struct module module; /* owns its path */
    bool is_settled;      /* its owner sets it, and further sightings then leave the module alone */
};

struct resident_stay {
    uint32_t resident;
    int64_t from_ns, until_ns; /* the second is INT64_MAX unless it was seen to unload */
};

/* A zeroed one is empty and valid. Past 16,384 stays, further ones are ignored. */
struct residents {
    ARRAY(struct resident) all;
    ARRAY(struct resident_stay) stays; /* in the order in which they were learnt */
};

void residents_see(struct residents *residents, const struct module *module,
                   enum sighting_moment moment, int64_t time_ns);
/* The same for an image's sighting, in a sorted list. */
void residents_see_image(struct residents *residents, const struct sightings *sightings,
                         const struct etw_sighting *image, int64_t time_ns);
/* Of those that touch the range, the last to begin by that time; or NULL. It may have ended. */
struct resident_stay *residents_stay_at(const struct residents *residents,
                                        struct address_range range, int64_t time_ns);
void residents_free(struct residents *residents);

/* When code came that is first seen at that time, given when the code before it there left. */
static inline int64_t arrival_ns(enum sighting_moment moment, int64_t time_ns, int64_t vacated_ns)
{
    return moment == SEEN_LOADING ? time_ns : MIN(vacated_ns, time_ns);
}
