#include "views/model/heap/memory_series.h"

static const struct sampled_target *find_target(const struct memory_samples *samples, uint32_t id)
{
    size_t at = ARRAY_POSITION(&samples->targets, id);
    bool found = at < samples->targets.count && samples->targets.items[at].target == id;
    return found ? &samples->targets.items[at] : NULL;
}

static int64_t bytes_at(const struct memory_sample *sample, size_t at, enum memory_part part)
{
    int64_t bytes = sample->points.items[at].bytes;
    if (at >= sample->details.count || part == PART_PRIVATE)
        return bytes;
    const struct process_detail *detail = &sample->details.items[at];
    return part == PART_DATA ? detail->data_bytes
                             : detail->shared_bytes + (part == PART_SHARED ? 0 : bytes);
}

/* A process that a sample lacks was not there, and a stack that it lacks held nothing. Returns
 * whether the point at `at` has the key. */
static bool add_to_series(struct byte_series *series, const struct sampled_target *target,
                          const struct memory_sample *sample, size_t at, int64_t key,
                          enum memory_part part)
{
    bool is_there = at < sample->points.count && sample->points.items[at].key == key;
    if ((is_there || target->target != TARGET_PRIVATE_MEMORY) && series->count < SERIES_LIMIT) {
        series->times_ns[series->count] = sample->taken_ns;
        series->bytes[series->count++] = is_there ? bytes_at(sample, at, part) : 0;
    }
    return is_there;
}

static void find_series(const struct sampled_target *target, int64_t key, enum memory_part part,
                        struct byte_series *series)
{
    series->count = 0;
    for (size_t i = 0; target && i < target->samples.count; i++) {
        const struct memory_sample *sample = &target->samples.items[i];
        add_to_series(series, target, sample, ARRAY_POSITION(&sample->points, key), key, part);
    }
}

void memory_series_of_part(const struct memory_samples *samples, struct memory_owner owner,
                           enum memory_part part, struct byte_series *series)
{
    find_series(find_target(samples, TARGET_PRIVATE_MEMORY),
                (int64_t)(owner.pid & INT32_MAX) << 32 | owner.born_s, part, series);
}

void memory_series_of_value(const struct memory_samples *samples, uint32_t target, uint32_t id,
                            struct byte_series *series)
{
    find_series(find_target(samples, target), (int64_t)(id & INT32_MAX) << 32, PART_PRIVATE,
                series);
}

void memory_series_of_program(const struct memory_samples *samples, struct memory_owner owner,
                              struct byte_series *series)
{
    struct byte_series tracer;
    memory_series_of_part(samples, owner, PART_PRIVATE_AND_SHARED, series);
    if (!owner.target)
        return;
    memory_series_of_value(samples, owner.target, VALUE_TRACER, &tracer);
    for (size_t i = 0; i < series->count && tracer.count > 0; i++) {
        int64_t time_ns =
            CLAMP(series->times_ns[i], tracer.times_ns[0], tracer.times_ns[tracer.count - 1]);
        series->bytes[i] -= MIN((int64_t)trend_series_at(&tracer, time_ns), series->bytes[i]);
    }
}

bool memory_series_walk_on(struct series_walk *walk)
{
    const struct memory_sample *samples = walk->target->samples.items;
    size_t count = MIN(walk->target->samples.count, SERIES_LIMIT);
    bool found = false;
    for (size_t i = 0; i < count; i++) {
        if (walk->places[i] == samples[i].points.count)
            continue;
        int64_t key = samples[i].points.items[walk->places[i]].key;
        walk->key = found ? MIN(walk->key, key) : key;
        found = true;
    }
    walk->series.count = 0;
    for (size_t i = 0; found && i < count; i++)
        walk->places[i] += add_to_series(&walk->series, walk->target, &samples[i], walk->places[i],
                                         walk->key, PART_PRIVATE_AND_SHARED);
    return found;
}
