#include "views/text/format.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>

static const struct time_unit {
    int64_t ns, used_from_ns;
    const char *name;
} units[] = {
    {86400 * NS_PER_S, 8640000 * NS_PER_S / 24, "d"},
    {3600 * NS_PER_S, 6000 * NS_PER_S, "h"},
    {60 * NS_PER_S, 600 * NS_PER_S, "min"},
    {NS_PER_S, 999500 * NS_PER_US, "s"},
    {NS_PER_MS, 999500, "ms"},
    {NS_PER_US, NS_PER_US, "µs"},
    {1, INT64_MIN, "ns"},
};

static const struct time_unit *unit_for(int64_t length_ns)
{
    const struct time_unit *unit = units;
    while (length_ns < unit->used_from_ns)
        unit++;
    return unit;
}

struct word format_word(const char *format, ...)
{
    struct word word;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(word.text, sizeof word.text, format, arguments);
    va_end(arguments);
    return word;
}

static struct word three_digits(double value)
{
    return format_word(value < 999.5 ? "%.3g" : "%.0f", value);
}

struct word format_length(int64_t length_ns)
{
    if (length_ns >= TIME_LIMIT_NS)
        return format_word("-");
    const struct time_unit *unit = unit_for(length_ns);
    return format_word("%s %s", three_digits((double)length_ns / (double)unit->ns).text,
                       unit->name);
}

struct word format_clock(int64_t elapsed_ns)
{
    int64_t seconds = elapsed_ns / NS_PER_S;
    int minutes = (int)(seconds / 60 % 60), rest = (int)(seconds % 60);
    return seconds < 3600 ? format_word("%02d:%02d", minutes, rest)
                          : format_word("%" PRId64 ":%02d:%02d", seconds / 3600, minutes, rest);
}

struct word format_moment(int64_t time_ns, int64_t resolution_ns)
{
    int digits = 0;
    int64_t last_digit_ns = NS_PER_S;
    for (; resolution_ns % last_digit_ns != 0; last_digit_ns /= 10)
        digits++;
    struct word fraction =
        digits ? format_word(".%0*" PRId64, digits, time_ns % NS_PER_S / last_digit_ns)
               : (struct word){""};
    return time_ns < 600 * NS_PER_S
               ? format_word("%" PRId64 "%s s", time_ns / NS_PER_S, fraction.text)
               : format_word("%s%s", format_clock(time_ns).text, fraction.text);
}

struct word format_percent(double percent)
{
    if (is_unknown(percent))
        return format_word("-");
    return percent > 0 && percent < 0.05 ? format_word("<0.1") : format_word("%.1f", percent);
}

struct word format_rate(double per_s)
{
    if (is_unknown(per_s))
        return format_word("-");
    if (per_s >= 99999.5)
        return per_s < 999500 ? format_word("%.0fk", per_s / 1e3)
                              : format_word("%sM", three_digits(per_s / 1e6).text);
    if (per_s > 0 && per_s < 0.05)
        return format_word("<0.1");
    return format_word(per_s > 0 && per_s < 9.95 ? "%.1f" : "%.0f", per_s);
}

struct word format_bytes(uint64_t bytes)
{
    static const char *const names[] = {"B", "KiB", "MiB", "GiB", "TiB"};
    double value = (double)bytes;
    size_t unit = 0;
    for (; value >= 1023.5 && unit + 1 < COUNT_OF(names); unit++)
        value /= 1024;
    return format_word("%s %s", three_digits(value).text, names[unit]);
}

struct word format_bucket(const struct buckets *buckets, size_t first, size_t last)
{
    if (last >= buckets->count)
        return first ? format_word(">%s", format_length(buckets->limits_ns[first - 1]).text)
                     : format_word("any");
    int64_t high_ns = buckets->limits_ns[last];
    if (first == 0)
        return format_word("<%s", format_length(high_ns).text);
    double low = (double)buckets->limits_ns[first - 1] / (double)unit_for(high_ns)->ns;
    return format_word("%s-%s", format_word(low < 1 ? "%.2g" : "%.3g", low).text,
                       format_length(high_ns).text);
}

static int days_in_year(int year)
{
    return year % 4 == 0 && (year % 100 != 0 || year % 400 == 0) ? 366 : 365;
}

/* By hand, since gmtime is not safe on threads and its safe forms differ between systems. */
struct word format_date(int64_t unix_s)
{
    int month_days[] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    int day = (int)(MAX(unix_s, 0) / 86400), second = (int)(MAX(unix_s, 0) % 86400);
    int year = 1970, month = 0;
    for (; day >= days_in_year(year); year++)
        day -= days_in_year(year);
    month_days[1] += days_in_year(year) - 365;
    for (; month < 11 && day >= month_days[month]; month++)
        day -= month_days[month];
    return format_word("%d-%02d-%02d %02d:%02d:%02d", year, month + 1, day + 1, second / 3600,
                       second / 60 % 60, second % 60);
}

static struct word format_size(enum unit unit, double size)
{
    switch (unit) {
    case UNIT_PER_S: return format_word("%s/s", format_rate(size).text);
    case UNIT_PERCENT: return format_word("%s%%", format_percent(size).text);
    case UNIT_NS: return format_length((int64_t)to_count(size));
    case UNIT_US: return format_length((int64_t)to_count(size * NS_PER_US));
    case UNIT_BYTES: return format_bytes(to_count(size));
    case UNIT_BYTES_PER_S: return format_word("%s/s", format_bytes(to_count(size + 0.5)).text);
    case UNIT_MHZ: return format_word("%.0f MHz", size);
    case UNIT_WATTS: return format_word("%.*f W", size < 0.1 ? 3 : size < 10 ? 2 : 1, size);
    default: return format_word("%.8g%s", size, unit_table[unit].suffix);
    }
}

struct word format_quantity(enum unit unit, double value)
{
    if (is_unknown(value))
        return format_word("-");
    return format_word("%s%s", value < 0 ? "-" : "", format_size(unit, fabs(value)).text);
}
