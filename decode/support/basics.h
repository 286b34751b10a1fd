/* Units and one-line helpers that every layer uses. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define NS_PER_US INT64_C(1000)
#define NS_PER_MS INT64_C(1000000)
#define NS_PER_S INT64_C(1000000000)
#define WINDOWS_UNIT_NS 100 /* in which Windows counts most times */
#define KIB ((size_t)1024)
#define MIB (KIB * KIB)

/* Times and lengths from outside are held at this (73 years), so that sums cannot overflow.
 * As a length it means "not known", or "without end". */
#define TIME_LIMIT_NS (INT64_C(1) << 61)

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define CLAMP(value, low, high) MAX(low, MIN(value, high))

#if defined(__MINGW32__) && !defined(__clang__)
#define PRINTF_LIKE(text, first) __attribute__((format(gnu_printf, text, first)))
#else
#define PRINTF_LIKE(text, first) __attribute__((format(printf, text, first)))
#endif

/* The largest multiple of step that is not above value. */
static inline int64_t round_down(int64_t value, int64_t step)
{
    int64_t rest = value % step;
    return value - (rest < 0 ? rest + step : rest);
}

static inline int64_t round_up(int64_t value, int64_t step)
{
    return round_down(value + step - 1, step);
}

/* A count of units as nanoseconds, held at TIME_LIMIT_NS. */
static inline int64_t to_ns(uint64_t count, int64_t unit_ns)
{
    return count > (uint64_t)(TIME_LIMIT_NS / unit_ns) ? TIME_LIMIT_NS : (int64_t)count * unit_ns;
}

/* A rate or a share that is not known is NaN. MinGW's isnan() does not pass -Wconversion. */
static inline bool is_unknown(double value)
{
    return !__builtin_isfinite(value);
}

/* The whole part of a value, held between 0 and TIME_LIMIT_NS; 0 for NaN. A plain cast of a value
 * that does not fit is undefined. */
static inline uint64_t to_count(double value)
{
    return value >= (double)TIME_LIMIT_NS ? TIME_LIMIT_NS : value > 0 ? (uint64_t)value : 0;
}

static inline const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}
