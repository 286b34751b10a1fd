#include "views/model/heap/trend.h"

#include "decode/support/array.h"

#include <math.h>

/* An idle runtime creeps for many minutes between collections. A steady climb is more than a few
 * pages, and a slow one must come to a share of the size, or else to an ample amount. */
enum {
    LEAST_CLIMB_BYTES = 64 * 1024,
    SLOW_BYTES_PER_S = 8 * 1024,
    SIZE_DIVISOR = 3,
    AMPLE_CLIMB_BYTES = 4 * 1024 * 1024,
};
/* It must also stand clear of the samples' scatter. That of a sawtooth is a quarter of a tooth. */
enum { CLIMB_PER_SCATTER = 6 };

/* Puts the value of this rank in its place, with none larger before it. */
static void select_rank(double *values, int count, int rank)
{
    for (int low = 0, high = count - 1; low < high;) {
        double pivot = values[rank];
        int left = low, right = high;
        while (left <= right) {
            while (values[left] < pivot)
                left++;
            while (values[right] > pivot)
                right--;
            if (left <= right) {
                double moved = values[left];
                values[left++] = values[right];
                values[right--] = moved;
            }
        }
        low = right < rank ? left : low;
        high = rank < left ? right : high;
    }
}

static double median_slope(const struct byte_series *series)
{
    double slopes[SERIES_LIMIT * (SERIES_LIMIT - 1) / 2];
    int count = 0, rising = 0, falling = 0;
    for (size_t late = 1; late < series->count; late++) {
        for (size_t early = 0; early < late; early++, count++) {
            rising += series->bytes[late] > series->bytes[early];
            falling += series->bytes[late] < series->bytes[early];
        }
    }
    if (count == 0 || 2 * MAX(rising, falling) < count) /* as for most series, and far cheaper */
        return 0;
    count = 0;
    for (size_t late = 1; late < series->count; late++)
        for (size_t early = 0; early < late; early++)
            slopes[count++] = (double)(series->bytes[late] - series->bytes[early]) * NS_PER_S /
                              (double)(series->times_ns[late] - series->times_ns[early]);
    select_rank(slopes, count, count / 2);
    double upper = slopes[count / 2];
    select_rank(slopes, count, (count - 1) / 2);
    return (upper + slopes[(count - 1) / 2]) / 2;
}

/* The moves of a series that are at least of a given size. A tooth is a rise that a fall follows.
 */
struct swings {
    unsigned turns;
    int64_t teeth_ns;     /* the time that all teeth took to rise */
    int64_t last_peak_ns; /* these two are zero without a tooth */
    int64_t reach_bytes;  /* the highest peak, and half of the fall from it again */
};

static struct swings find_swings(const struct byte_series *series, int64_t swing_bytes)
{
    const int64_t *bytes = series->bytes;
    struct swings swings = {0};
    size_t low = 0, high = 0, foot = 0;
    int direction = 0;
    for (size_t i = 1; i < series->count; i++) {
        low = bytes[i] <= bytes[low] ? i : low;
        high = bytes[i] > bytes[high] ? i : high;
        int next = direction <= 0 && bytes[i] - bytes[low] >= swing_bytes    ? 1
                   : direction >= 0 && bytes[high] - bytes[i] >= swing_bytes ? -1
                                                                             : 0;
        if (next == 0)
            continue;
        if (direction > 0) {
            swings.teeth_ns += series->times_ns[high] - series->times_ns[foot];
            swings.last_peak_ns = series->times_ns[high];
            swings.reach_bytes =
                MAX(swings.reach_bytes, bytes[high] + (bytes[high] - bytes[i]) / 2);
        }
        swings.turns += direction != 0;
        direction = next;
        foot = low;
        low = high = i;
    }
    return swings;
}

/* The median distance of the samples from the line. */
static double scatter_bytes(const struct byte_series *series, double bytes_per_s)
{
    double offsets[SERIES_LIMIT] = {0};
    int count = (int)series->count;
    for (int i = 0; i < count; i++)
        offsets[i] = (double)series->bytes[i] -
                     bytes_per_s * (double)(series->times_ns[i] - series->times_ns[0]) / NS_PER_S;
    select_rank(offsets, count, count / 2);
    double middle = offsets[count / 2];
    for (int i = 0; i < count; i++)
        offsets[i] = MAX(offsets[i] - middle, middle - offsets[i]);
    select_rank(offsets, count, count / 2);
    return offsets[count / 2];
}

static double climb_bytes(const struct trend *trend)
{
    return trend->bytes_per_s * (double)trend->length_ns / NS_PER_S;
}

static bool keeps_pace(const struct byte_series *series, size_t from, size_t to, double bytes_per_s)
{
    double length_s = (double)(series->times_ns[to] - series->times_ns[from]) / NS_PER_S;
    return (double)(series->bytes[to] - series->bytes[from]) >= bytes_per_s * length_s / 4;
}

static enum shape shape_of(const struct byte_series *series, int64_t range_bytes,
                           const struct trend *trend)
{
    size_t last = series->count - 1, third = MAX(last / 3, 1), lately = last - third;
    int64_t late_bytes = series->bytes[last] - series->bytes[lately];
    double pace = trend->bytes_per_s;
    int64_t least_bytes = pace >= SLOW_BYTES_PER_S ? LEAST_CLIMB_BYTES
                                                   : CLAMP(trend->bytes / SIZE_DIVISOR,
                                                           LEAST_CLIMB_BYTES, AMPLE_CLIMB_BYTES);
    if (pace > 0 && trend->change_bytes > 0 && keeps_pace(series, lately - third, lately, pace) &&
        keeps_pace(series, lately, last, pace) &&
        climb_bytes(trend) >= CLIMB_PER_SCATTER * scatter_bytes(series, pace))
        return climb_bytes(trend) >= (double)least_bytes ? SHAPE_STEADY : SHAPE_RISING;
    if (find_swings(series, range_bytes / 3 + 1).turns >= 2)
        return SHAPE_SAWTOOTH;
    if (trend->change_bytes == 0 && pace == 0)
        return SHAPE_FLAT;
    if (late_bytes > range_bytes / 4)
        return SHAPE_RISING;
    if (trend->change_bytes > 0 && late_bytes > -range_bytes / 4)
        return SHAPE_PLATEAU;
    return trend->change_bytes >= 0 && pace == 0 ? SHAPE_FLAT : SHAPE_FALLING;
}

struct trend trend_of(const struct byte_series *series)
{
    struct trend trend = {.bytes_per_s = NAN, .sample_count = (unsigned)series->count};
    if (series->count == 0)
        return trend;
    int64_t low = series->bytes[0], high = low, high_ns = series->times_ns[0];
    for (size_t i = 1; i < series->count; i++) {
        low = MIN(low, series->bytes[i]);
        high_ns = series->bytes[i] > high ? series->times_ns[i] : high_ns;
        high = MAX(high, series->bytes[i]);
    }
    trend.bytes = series->bytes[series->count - 1];
    trend.change_bytes = trend.bytes - series->bytes[0];
    trend.length_ns = series->times_ns[series->count - 1] - series->times_ns[0];
    trend.wait_ns = series->times_ns[series->count - 1] - high_ns;
    if (series->count < TREND_SAMPLES)
        return trend;
    double slope = low == high ? 0 : median_slope(series);
    trend.bytes_per_s = trend.bytes == 0 ? MIN(slope, 0) : slope;
    trend.shape = low == high ? SHAPE_FLAT : shape_of(series, high - low, &trend);
    return trend;
}

bool trend_needs_history(const struct trend *trend)
{
    return trend->shape != SHAPE_UNKNOWN && trend->change_bytes > 0;
}

/* What grows in steps waits between them, but not for much longer than it has before. */
static bool has_stopped(const struct byte_series *series, int64_t wait_ns)
{
    size_t high = 0;
    int64_t longest_wait_ns = 0;
    for (size_t i = 1; i < series->count; i++) {
        if (series->bytes[i] <= series->bytes[high])
            continue;
        longest_wait_ns = MAX(longest_wait_ns, series->times_ns[i] - series->times_ns[high]);
        high = i;
    }
    return wait_ns - longest_wait_ns > longest_wait_ns / 2;
}

void trend_add_history(struct trend *trend, const struct byte_series *history)
{
    if (history->count < TREND_SAMPLES)
        return;
    struct trend whole = trend_of(history);
    if (whole.shape == SHAPE_STEADY) {
        trend->lasting_bytes_per_s =
            has_stopped(history, MAX(trend->wait_ns, whole.wait_ns)) ? 0 : whole.bytes_per_s;
        if (trend->shape == SHAPE_RISING && trend->bytes_per_s >= whole.bytes_per_s / 2 &&
            trend->bytes_per_s <= 2 * whole.bytes_per_s)
            trend->shape = SHAPE_STEADY;
    } else if (trend->shape == SHAPE_STEADY) {
        /* It is one more tooth until it outgrows or outlasts those before. */
        struct swings swings =
            find_swings(history, (int64_t)MIN(climb_bytes(trend) / 2, (double)BYTES_LIMIT));
        int64_t since_ns = history->times_ns[history->count - 1] - swings.last_peak_ns;
        if (trend->bytes <= swings.reach_bytes && since_ns / 2 <= swings.teeth_ns)
            trend->shape = SHAPE_SAWTOOTH;
    }
}

int trend_order(const struct trend *a, const struct trend *b)
{
    double one = is_unknown(a->bytes_per_s) ? 0 : a->bytes_per_s;
    double other = is_unknown(b->bytes_per_s) ? 0 : b->bytes_per_s;
    if (one != other)
        return ORDER(other, one);
    return a->change_bytes != b->change_bytes ? ORDER(b->change_bytes, a->change_bytes)
                                              : ORDER(b->bytes, a->bytes);
}

const char *trend_shape_name(enum shape shape)
{
    static const char *const names[] = {
        [SHAPE_UNKNOWN] = "",        [SHAPE_FLAT] = "flat",         [SHAPE_STEADY] = "steady",
        [SHAPE_RISING] = "rising",   [SHAPE_PLATEAU] = "plateau",   [SHAPE_SAWTOOTH] = "sawtooth",
        [SHAPE_FALLING] = "falling", [SHAPE_TURNOVER] = "turnover",
    };
    return names[shape];
}

double trend_series_at(const struct byte_series *series, int64_t time_ns)
{
    size_t at = array_position(series->times_ns, series->count, sizeof(int64_t), time_ns);
    if (at < series->count && series->times_ns[at] == time_ns)
        return (double)series->bytes[at];
    if (at == 0 || at >= series->count)
        return NAN;
    double share = (double)(time_ns - series->times_ns[at - 1]) /
                   (double)(series->times_ns[at] - series->times_ns[at - 1]);
    return (double)series->bytes[at - 1] +
           share * (double)(series->bytes[at] - series->bytes[at - 1]);
}
