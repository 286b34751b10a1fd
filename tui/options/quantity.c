#include "tui/options/quantity.h"

#include "decode/support/text.h"

struct quantity_unit {
    const char *names; /* between spaces */
    int64_t value;
};

static const struct quantity_unit time_units[] = {
    {"ns nsec", 1},
    {"us µs μs usec", NS_PER_US},
    {"ms msec millisecond milliseconds", NS_PER_MS},
    {"s sec secs second seconds", NS_PER_S},
    {"m min mins minute minutes", 60 * NS_PER_S},
    {"h hr hrs hour hours", 3600 * NS_PER_S},
    {"d day days", 86400 * NS_PER_S},
    {NULL, 0},
};

static const struct quantity_unit size_units[] = {
    {"b byte bytes", 1}, {"k kib", 1 << 10}, {"m mib", 1 << 20},          {"g gib", 1 << 30},
    {"kb", 1000},        {"mb", 1000000},    {"gb", INT64_C(1000000000)}, {NULL, 0},
};

/* Kept in two parts, since a double would turn 0.1 s into something other than 100,000,000 ns. */
struct number {
    uint64_t whole, billionths;
};

static bool is_digit(char letter)
{
    return letter >= '0' && letter <= '9';
}

static bool read_number(const char **text, struct number *number)
{
    const char *at = *text + strspn(*text, " ");
    bool has_digits = is_digit(at[0]) || (at[0] == '.' && is_digit(at[1]));
    *number = (struct number){0};
    for (; is_digit(*at); at++)
        number->whole =
            MIN(number->whole, (uint64_t)TIME_LIMIT_NS / 4) * 10 + (uint64_t)(*at - '0');
    if (*at == '.')
        at++;
    for (uint64_t place = 100000000; is_digit(*at); at++, place /= 10)
        number->billionths += place * (uint64_t)(*at - '0');
    *text = at + strspn(at, " ");
    return has_digits;
}

static int64_t scale(struct number number, int64_t unit)
{
    int64_t part = unit >= NS_PER_S && unit % NS_PER_S == 0
                       ? (int64_t)number.billionths * (unit / NS_PER_S)
                       : (int64_t)number.billionths * unit / NS_PER_S;
    return MIN(to_ns(number.whole, unit) + part, TIME_LIMIT_NS);
}

/* Returns zero when the letters name no unit, and -1 when there are none. */
static int64_t read_unit(const char **text, const struct quantity_unit *units)
{
    char word[16] = "", name[16];
    size_t length = strcspn(*text, "0123456789. ");
    text_append(word, sizeof word, "%.*s", (int)length, *text);
    *text += length;
    *text += strspn(*text, " ");
    for (; length > 0 && units->names; units++) {
        for (const char *at = units->names; *at; at += strlen(name), at += *at == ' ') {
            name[0] = '\0';
            text_append(name, sizeof name, "%.*s", (int)strcspn(at, " "), at);
            if (text_equal_ignoring_case(word, name))
                return units->value;
        }
    }
    return length > 0 ? 0 : -1;
}

static bool read_clock(const char *text, int64_t *duration_ns)
{
    struct number number;
    *duration_ns = 0;
    for (int parts = 0; parts < 3 && read_number(&text, &number); parts++) {
        if (parts > 0 && number.whole >= 60)
            return false;
        *duration_ns = to_ns((uint64_t)*duration_ns, 60) + scale(number, NS_PER_S);
        if (*text++ != ':')
            return text[-1] == '\0';
    }
    return false;
}

/* Units must fall from left to right. Only a number that stands alone may go without one. */
static bool read_with_units(const char *text, int64_t *duration_ns, bool needs_unit)
{
    struct number number;
    int64_t previous_unit = INT64_MAX;
    *duration_ns = 0;
    do {
        if (!read_number(&text, &number))
            return false;
        int64_t unit = read_unit(&text, time_units);
        if (unit < 0 && previous_unit == INT64_MAX && !*text && !needs_unit)
            unit = NS_PER_S;
        if (unit <= 0 || unit >= previous_unit)
            return false;
        *duration_ns = MIN(*duration_ns + scale(number, unit), TIME_LIMIT_NS);
        previous_unit = unit;
    } while (*text);
    return true;
}

bool quantity_parse_duration(const char *text, int64_t *duration_ns, struct fault *fault)
{
    if (strchr(text, ','))
        return fault_set(fault, "'%s' has a comma; write a fraction with a point, as in 1.5s",
                         text);
    if (!(strchr(text, ':') ? read_clock(text, duration_ns)
                            : read_with_units(text, duration_ns, false)))
        return fault_set(fault, "'%s' is not a duration; write it like 10s, 500ms or 1m30s", text);
    return *duration_ns < TIME_LIMIT_NS || fault_set(fault, "'%s' is too long", text);
}

bool quantity_parse_size(const char *text, uint64_t *bytes, struct fault *fault)
{
    const char *rest = text;
    struct number number;
    int64_t unit = read_number(&rest, &number) ? read_unit(&rest, size_units) : 0;
    if (unit == 0 || *rest)
        return fault_set(fault, "'%s' is not a size; write it like 64MiB or 1G", text);
    *bytes = (uint64_t)scale(number, MAX(unit, 1));
    return *bytes < (uint64_t)TIME_LIMIT_NS || fault_set(fault, "'%s' is too large", text);
}

bool quantity_parse_buckets(const char *text, struct buckets *buckets, struct fault *fault)
{
    buckets->count = 0;
    do {
        char part[64] = "";
        size_t length = strcspn(text, ",");
        int64_t limit_ns;
        text_append(part, sizeof part, "%.*s", (int)length, text);
        text += length;
        if (buckets->count == BUCKET_LIMIT_COUNT)
            return fault_set(fault, "there may be at most %d limits", BUCKET_LIMIT_COUNT);
        /* A bare number means seconds elsewhere, which nobody intends here. */
        if (!read_with_units(part, &limit_ns, true) || limit_ns >= TIME_LIMIT_NS)
            return fault_set(
                fault, "'%s' is not a length with a unit; write a list like 100us,1ms,10ms", part);
        if (limit_ns <= (buckets->count ? buckets->limits_ns[buckets->count - 1] : 0))
            return fault_set(fault, "the limits must rise from above zero, and '%s' does not",
                             part);
        buckets->limits_ns[buckets->count++] = limit_ns;
    } while (*text++ == ',');
    return true;
}
