/* Figures as people read them. What is not known is a dash, never a zero. */
#pragma once

#include "decode/event.h"
#include "decode/unit.h"

/* Returned by value, so that `format_length(ns).text` can be passed straight on. */
struct word {
    char text[48];
};

struct word format_word(const char *format, ...) PRINTF_LIKE(1, 2);
/* Three significant digits and a unit: "1.25 ms". TIME_LIMIT_NS is not known. */
struct word format_length(int64_t length_ns);
/* A moment, precise enough to tell apart those `resolution_ns` apart: "12.35 s", "1:02:03". */
struct word format_moment(int64_t time_ns, int64_t resolution_ns);
/* Minutes and seconds, with hours when there are any. */
struct word format_clock(int64_t elapsed_ns);
/* These two show NaN as not known. */
struct word format_percent(double percent);
struct word format_rate(double per_s);
struct word format_bytes(uint64_t bytes);
/* With its unit, and its sign if it is negative. NaN is not known. */
struct word format_quantity(enum unit unit, double value);
/* The lengths that histogram cells `first` to `last` hold: "0.25-1 ms". */
struct word format_bucket(const struct buckets *buckets, size_t first, size_t last);
/* "2026-12-25 14:02:31" */
struct word format_date(int64_t unix_s);
