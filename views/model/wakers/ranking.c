#include "views/model/wakers/ranking.h"

void ranking_assign(struct routine_sums *sums, uint32_t source, size_t row,
                    const struct routine_name *routine)
{
    uint64_t key = hash_with(hash_with(0, row), routine->key);
    if (!routine->function[0])
        return;
    if (!id_map_get(&sums->places_by_key, key)) {
        *ARRAY_PUSH(&sums->all) = (struct routine_sum){row, {.id = routine->id}};
        id_map_put(&sums->places_by_key, key, (uint32_t)sums->all.count);
    }
    id_map_put(&sums->places_by_source, source, id_map_get(&sums->places_by_key, key));
}

void ranking_add(struct routine_sums *sums, uint32_t source, struct routine_tally more)
{
    uint32_t place = id_map_get(&sums->places_by_source, source);
    if (!place)
        return;
    struct routine_tally *tally = &sums->all.items[place - 1].tally;
    tally->count += more.count;
    tally->total_ns = MIN(tally->total_ns + more.total_ns, TIME_LIMIT_NS);
    tally->longest_ns = MAX(tally->longest_ns, more.longest_ns);
}

void ranking_free_sums(struct routine_sums *sums)
{
    ARRAY_FREE(&sums->all);
    id_map_free(&sums->places_by_key);
    id_map_free(&sums->places_by_source);
}

static bool outranks(struct routine_tally one, struct routine_tally other)
{
    if (one.total_ns != other.total_ns)
        return one.total_ns > other.total_ns;
    return one.count != other.count ? one.count > other.count : one.id < other.id;
}

void ranking_offer(struct routine_ranking *ranking, struct routine_tally tally)
{
    size_t at = ranking->count;
    for (; at > 0 && outranks(tally, ranking->items[at - 1]); at--)
        if (at < RANKED_ROUTINE_LIMIT)
            ranking->items[at] = ranking->items[at - 1];
    if (at < RANKED_ROUTINE_LIMIT)
        ranking->items[at] = tally;
    ranking->count = MIN(ranking->count + 1, RANKED_ROUTINE_LIMIT);
}

bool ranking_has_function(const struct model *model, const struct routine_ranking *ranking)
{
    for (size_t i = 0; i < ranking->count; i++)
        if (routine_named(model, ranking->items[i].id).has_function)
            return true;
    return false;
}
