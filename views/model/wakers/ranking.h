/* The routines within a row of wakers or interrupts.
 *
 * Rows go by module, which is known from the start, so they stay as they are when names arrive. */
#pragma once

#include "views/model/wakers/routines.h"

enum { RANKED_ROUTINE_LIMIT = 8 };

struct routine_tally {
    uint32_t id;
    uint64_t count;
    int64_t total_ns, longest_ns; /* zero for a waker */
};

/* Most time first, and then most frequent. A zeroed one is empty. */
struct routine_ranking {
    struct routine_tally items[RANKED_ROUTINE_LIMIT];
    size_t count;
};

/* Every routine of every row, while they are added up. A zeroed one is empty and valid. */
struct routine_sums {
    ARRAY(struct routine_sum {
        size_t row;
        struct routine_tally tally;
    }) all;
    struct id_map places_by_key, places_by_source;
};

/* What comes from `source`, an id of the caller's, is that routine's in that row. */
void ranking_assign(struct routine_sums *sums, uint32_t source, size_t row,
                    const struct routine_name *routine);
/* Does nothing for a source that has no routine, as an interrupt line has none. */
void ranking_add(struct routine_sums *sums, uint32_t source, struct routine_tally more);
void ranking_free_sums(struct routine_sums *sums);

void ranking_offer(struct routine_ranking *ranking, struct routine_tally tally);
/* Whether any has a function, and not just an offset. */
bool ranking_has_function(const struct model *model, const struct routine_ranking *ranking);
