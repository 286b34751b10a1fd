#include "views/model/heap/untraced.h"

#include <math.h>

/* A process and its heap are read one after the other, so either may be the first or the last. */
#define SAME_REFRESH_NS (100 * NS_PER_MS)

/* What an allocator adds to a block: a header and padding, and a share for its size classes.
 * jemalloc has the widest classes, and shifts each large block within one more page. */
enum { HEADER_BYTES = 24, SMALLEST_CHUNK_BYTES = 32, SIZE_CLASS_DIVISOR = 4 };
enum { LARGE_BLOCK_BYTES = 14 * 1024, PAGE_BYTES = 4096 };
/* An allocator takes memory ahead of need, and the kernel counts pages in batches. */
enum { SLACK_BYTES = 64 * 1024 };
/* A mapping has no overhead, but its pages may be counted some refreshes late. */
enum { MAPPING_ERROR_DIVISOR = 8 };
/* A block this many times the sampling interval is as good as certain to be sampled. */
enum { CERTAIN_INTERVALS = 4, DEVIATIONS_ALLOWED = 3 };

static bool read_at(const struct byte_series *series, int64_t time_ns, int64_t *bytes)
{
    if (series->count == 0)
        return false;
    int64_t near_ns = CLAMP(time_ns, series->times_ns[0], series->times_ns[series->count - 1]);
    *bytes = (int64_t)trend_series_at(series, near_ns);
    return llabs(near_ns - time_ns) <= SAME_REFRESH_NS;
}

/* Turnover explains none of a process's growth. */
static void take_out_turnover(const struct memory_samples *samples, const struct heap_growth *heap,
                              struct byte_series *traced)
{
    struct byte_series series;
    ARRAY_EACH (stack, &heap->stacks) {
        if (stack->outstanding.shape != SHAPE_TURNOVER)
            continue;
        memory_series_of_value(samples, heap->target, stack->id, &series);
        for (size_t i = 0; i < traced->count; i++)
            traced->bytes[i] -= MIN(series.bytes[i], traced->bytes[i]);
    }
}

/* A process and its heap, at the same times. */
struct paired_series {
    struct byte_series own, traced;
};

static void read_together(const struct memory_samples *samples,
                          const struct process_growth *process, struct paired_series *pair)
{
    struct byte_series own, traced;
    memory_series_of_program(samples, heap_owner_of(process), &own);
    memory_series_of_value(samples, process->heap.target, VALUE_TOTAL, &traced);
    bool has_snapshots = process->heap.method == HEAP_SNAPSHOTS;
    const struct byte_series *sparser = has_snapshots ? &traced : &own;
    /* A trace opens with an empty heap, and a program that is still being loaded. */
    bool opens = !has_snapshots && traced.count > 1 && traced.bytes[0] == 0;
    int64_t from_ns = opens ? traced.times_ns[1] - SAME_REFRESH_NS : 0;
    take_out_turnover(samples, &process->heap, &traced);
    size_t count = 0;
    for (size_t i = 0; i < sparser->count && traced.count >= TREND_SAMPLES; i++) {
        int64_t time_ns = sparser->times_ns[i], own_bytes, traced_bytes;
        if (time_ns < from_ns || !read_at(&own, time_ns, &own_bytes) ||
            !read_at(&traced, time_ns, &traced_bytes))
            continue;
        pair->own.times_ns[count] = pair->traced.times_ns[count] = time_ns;
        pair->own.bytes[count] = own_bytes;
        pair->traced.bytes[count++] = traced_bytes;
    }
    pair->own.count = pair->traced.count = count;
}

void untraced_series(const struct memory_samples *samples, const struct process_growth *process,
                     struct byte_series *series)
{
    struct paired_series pair;
    read_together(samples, process, &pair);
    *series = pair.own;
    for (size_t i = 0; i < series->count; i++)
        series->bytes[i] += UNTRACED_BASE_BYTES - pair.traced.bytes[i];
}

/* Cuts the series down to the span. */
static struct trend trend_within(const struct growth *growth, struct byte_series *series,
                                 struct span span)
{
    size_t kept = 0;
    for (size_t i = 0; i < series->count; i++) {
        series->times_ns[kept] = series->times_ns[i];
        series->bytes[kept] = series->bytes[i];
        kept += series->times_ns[i] >= span.from_ns - SAME_REFRESH_NS &&
                series->times_ns[i] <= span.to_ns + SAME_REFRESH_NS;
    }
    series->count = kept;
    return heap_trend_while_awake(growth, series);
}

static double growth_of(struct trend trend)
{
    return trend.bytes_per_s > 0 ? trend.bytes_per_s : 0;
}

static double overhead_bytes(double bytes, double block_bytes)
{
    if (!(block_bytes > 0))
        return 0;
    double added_bytes = block_bytes > LARGE_BLOCK_BYTES
                             ? PAGE_BYTES
                             : MAX(HEADER_BYTES, SMALLEST_CHUNK_BYTES - block_bytes);
    return bytes / block_bytes * added_bytes;
}

/* Whether the allocator's overhead and the error of sampling could make up this many bytes, while
 * the heap grew by traced_bytes. */
static bool is_within_error(const struct heap_growth *heap, double bytes, double traced_bytes,
                            double length_s)
{
    double exchanged_bytes = 0, mapped_bytes = 0, unsized_bytes = traced_bytes;
    ARRAY_EACH (stack, &heap->stacks) {
        if (stack->outstanding.shape == SHAPE_TURNOVER)
            continue;
        double grown_bytes = growth_of(stack->outstanding) * length_s;
        unsized_bytes -= grown_bytes;
        mapped_bytes += stack->kind == STACK_KIND_MAPPING ? grown_bytes : 0;
        if (stack->kind != STACK_KIND_BLOCK || stack->blocks == 0)
            continue;
        double held_bytes = (double)stack->outstanding.bytes;
        double block_bytes = held_bytes / (double)stack->blocks;
        double came_bytes = stack->allocations_per_s * length_s * block_bytes;
        bytes -= overhead_bytes(grown_bytes, block_bytes);
        if (block_bytes < (double)CERTAIN_INTERVALS * heap->sample_bytes && came_bytes > 0)
            exchanged_bytes += MAX(2 * MIN(came_bytes, held_bytes) - grown_bytes, 0);
    }
    mapped_bytes = MIN(mapped_bytes, traced_bytes);
    bytes -= SLACK_BYTES + mapped_bytes / MAPPING_ERROR_DIVISOR +
             (traced_bytes - mapped_bytes) / SIZE_CLASS_DIVISOR;
    /* A program that frees all as it ends leaves no blocks to measure. */
    if (unsized_bytes > 0 && heap->allocations_per_s > 0)
        bytes -=
            overhead_bytes(unsized_bytes, heap->allocated_bytes_per_s / heap->allocations_per_s);
    /* The samples among the bytes that came and went are a Poisson count. */
    double variance =
        heap->sample_bytes * (MAX(exchanged_bytes, traced_bytes) + heap->sample_bytes);
    return bytes <= 0 || bytes * bytes <= DEVIATIONS_ALLOWED * DEVIATIONS_ALLOWED * variance;
}

static double bytes_below_peak(const struct byte_series *series)
{
    int64_t fall_bytes = 0;
    for (size_t i = 0; i < series->count; i++)
        fall_bytes = MAX(fall_bytes, series->bytes[i] - series->bytes[series->count - 1]);
    return (double)fall_bytes;
}

/* The first that would explain half of it. */
static enum untraced_cause likely_cause(const struct growth *growth,
                                        const struct process_growth *process,
                                        const struct byte_series *traced)
{
    struct span span = {traced->times_ns[0], traced->times_ns[traced->count - 1]};
    const struct heap_growth *heap = &process->heap;
    const struct trend *left = &heap->untraced.outstanding;
    double half_per_s = left->bytes_per_s / 2;
    double half_bytes = half_per_s * (double)left->length_ns / NS_PER_S;
    struct byte_series series;
    memory_series_of_value(growth->samples, heap->target, VALUE_TRACER, &series);
    double explained_per_s = growth_of(trend_within(growth, &series, span));
    ARRAY_EACH (stack, &heap->stacks)
        explained_per_s += stack->kind == STACK_KIND_MAPPING ? growth_of(stack->outstanding) : 0;
    memory_series_of_part(growth->samples, heap_owner_of(process), PART_SHARED, &series);
    if (growth_of(trend_within(growth, &series, span)) - explained_per_s >= half_per_s)
        return UNTRACED_SHARED;
    if (heap->is_approximate)
        return UNTRACED_MISSED;
    if (heap->has_turnover)
        return UNTRACED_HIDDEN;
    if (bytes_below_peak(traced) >= half_bytes)
        return UNTRACED_KEPT;
    if (heap->method == HEAP_ETW || heap->method == HEAP_SNAPSHOTS)
        return UNTRACED_VIRTUAL;

    memory_series_of_part(growth->samples, heap_owner_of(process), PART_DATA, &series);
    double mapped_bytes = (double)trend_within(growth, &series, span).change_bytes -
                          (double)MAX(traced->bytes[traced->count - 1] - traced->bytes[0], 0);
    if (heap->method == HEAP_UPROBES)
        return mapped_bytes >= half_bytes ? UNTRACED_MAPPED : UNTRACED_OLDER;
    return mapped_bytes >= half_bytes ? UNTRACED_DIRECT : UNTRACED_TOUCHED;
}

void untraced_judge(const struct growth *growth, struct process_growth *process)
{
    struct heap_growth *heap = &process->heap;
    struct trend *left = &heap->untraced.outstanding;
    struct paired_series pair;
    read_together(growth->samples, process, &pair);
    if (pair.traced.count < TREND_SAMPLES)
        return;
    /* A heap that shrinks in a process that does not is no growth. */
    double own_per_s = heap_trend_while_awake(growth, &pair.own).bytes_per_s;
    left->bytes_per_s = MIN(left->bytes_per_s, own_per_s);
    double length_s = (double)left->length_ns / NS_PER_S;
    double traced_bytes = growth_of(heap_trend_while_awake(growth, &pair.traced)) * length_s;
    if (is_within_error(heap, left->bytes_per_s * length_s, traced_bytes, length_s))
        *left = (struct trend){.shape = SHAPE_FLAT};
    else
        heap->untraced_cause = likely_cause(growth, process, &pair.traced);
    left->bytes = MAX(left->change_bytes, 0);
}
