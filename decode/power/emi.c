#include "decode/power/emi.h"

#include "decode/support/text.h"

#include <math.h>
#include <stdio.h>

enum { UNIT_PICOWATT_HOURS = 0, MAKER_BYTES = 32, MODEL_BYTES = 32, REVISION_BYTES = 2 };
enum { NUMBER_LIMIT = 10000 };
#define JOULES_PER_PWH 3.6e-9
/* No sample is taken to be older. Beyond this, the meter has stopped or its clock has jumped. */
#define OLDEST_SAMPLE_NS (10 * NS_PER_S)

static const struct rapl_domain {
    const char *ending, *zone_ending;
    enum zone_kind kind;
} rapl_domains[] = {
    {"_PKG", "", ZONE_PACKAGE},
    {"_PP0", "/core", ZONE_CORES},
    {"_PP1", "/uncore", ZONE_GRAPHICS},
    {"_DRAM", "/dram", ZONE_MEMORY},
};

/* Steps over the word, in any case, and the number after it. Negative if they are not there. */
static int take_numbered(const char **text, const char *word)
{
    char start[EMI_NAME_BYTES];
    text_copy(start, strlen(word) + 1, *text);
    if (!text_equal_ignoring_case(start, word))
        return -1;
    int number = -1;
    for (*text += strlen(word); **text >= '0' && **text <= '9' && number < NUMBER_LIMIT; ++*text)
        number = MAX(number, 0) * 10 + (**text - '0');
    return number < NUMBER_LIMIT ? number : -1;
}

/* No other name says what a channel holds: AMD's socket, APU and rails overlap its package. */
static void recognise(struct emi_channel *channel)
{
    const char *rest = channel->name;
    text_copy(channel->zone_name, sizeof channel->zone_name, *rest ? rest : "unnamed");
    channel->package = take_numbered(&rest, "RAPL_Package");
    if (channel->package < 0)
        return;
    for (size_t i = 0; i < COUNT_OF(rapl_domains); i++) {
        if (!text_equal_ignoring_case(rest, rapl_domains[i].ending))
            continue;
        channel->kind = rapl_domains[i].kind;
        snprintf(channel->zone_name, sizeof channel->zone_name, "package-%d%s", channel->package,
                 rapl_domains[i].zone_ending);
    }
    channel->is_of_one_core =
        take_numbered(&rest, "_Core") >= 0 && text_equal_ignoring_case(rest, "_CORE");
}

static void read_name(struct reader *bytes, size_t size, char name[EMI_NAME_BYTES])
{
    struct reader part = read_part(bytes, size);
    text_read_utf16(&part, name, EMI_NAME_BYTES);
}

bool emi_read_metadata(struct reader bytes, unsigned version, struct emi_metadata *out)
{
    *out = (struct emi_metadata){0};
    if (version != 1 && version != 2)
        return false;
    uint32_t only_unit = version == 1 ? read_u32(&bytes) : 0;
    read_name(&bytes, MAKER_BYTES, out->maker);
    read_name(&bytes, MODEL_BYTES, out->model);
    read_skip(&bytes, REVISION_BYTES);
    for (size_t left = version == 1 ? 1 : read_u16(&bytes); left > 0 && !bytes.overrun; left--) {
        uint32_t unit = version == 1 ? only_unit : read_u32(&bytes);
        struct emi_channel channel = {.has_known_unit = unit == UNIT_PICOWATT_HOURS};
        size_t name_bytes = read_u16(&bytes);
        read_name(&bytes, name_bytes, channel.name);
        recognise(&channel);
        *ARRAY_PUSH(&out->channels) = channel;
    }
    if (bytes.overrun)
        ARRAY_FREE(&out->channels);
    return !bytes.overrun;
}

struct emi_sample emi_read_sample(struct reader *measurement, int64_t time_ns)
{
    struct emi_sample sample = {.time_ns = time_ns};
    sample.energy_pwh = read_u64(measurement);
    sample.stamp = read_u64(measurement);
    sample.is_known = !measurement->overrun;
    return sample;
}

bool emi_is_repeat(struct emi_sample last, struct emi_sample next)
{
    return last.is_known && next.is_known && next.stamp == last.stamp &&
           next.energy_pwh == last.energy_pwh && next.time_ns - last.time_ns < OLDEST_SAMPLE_NS;
}

double emi_joules_between(struct emi_sample last, struct emi_sample next)
{
    if (!last.is_known || !next.is_known || next.energy_pwh < last.energy_pwh ||
        next.stamp < last.stamp)
        return NAN;
    double joules = (double)(next.energy_pwh - last.energy_pwh) * JOULES_PER_PWH;
    if (next.stamp == last.stamp) /* its clock is coarse, or it has stopped altogether */
        return joules > 0 ? joules : (double)NAN;
    double asked_ns = (double)(next.time_ns - last.time_ns);
    double stamped_ns = (double)(next.stamp - last.stamp) * WINDOWS_UNIT_NS;
    return fabs(stamped_ns - asked_ns) < OLDEST_SAMPLE_NS ? joules * asked_ns / stamped_ns
                                                          : (double)NAN;
}
