#include "views/text/power_words.h"

#include "decode/support/text.h"
#include "views/model/power/finding.h"

#include <inttypes.h>

struct word power_words_zone(const struct fact_table *facts, unsigned id)
{
    struct power_zone zone = power_zone_of(facts, id), other;
    struct word name, ending = {""};
    bool is_shared = false, is_shared_in_package = false;
    if (!zone.name[0])
        return format_word("zone %u", id);
    for (unsigned i = 0; (other = power_zone_of(facts, i)).name[0] || i < id; i++) {
        bool is_namesake = i != id && strncmp(other.name, zone.name, sizeof name.text - 1) == 0;
        is_shared |= is_namesake;
        is_shared_in_package |= is_namesake && other.package == zone.package;
    }
    if (is_shared)
        ending = is_shared_in_package || zone.package < 0
                     ? format_word(" (zone %u)", id)
                     : format_word(" (package %d)", zone.package);
    text_copy(name.text, sizeof name.text - strlen(ending.text), zone.name);
    text_append(name.text, sizeof name.text, "%s", ending.text);
    return name;
}

struct word power_words_basis(struct model *model)
{
    struct power_zones zones = power_zones_of(model, &(struct figures){0});
    size_t package_count = 0;
    ARRAY_EACH (zone, &zones)
        package_count += zone->kind == ZONE_PACKAGE;
    ARRAY_FREE(&zones);
    switch (power_basis(model)) {
    case WATTS_PACKAGES:
        return package_count > 1 ? format_word("the %zu processor packages", package_count)
                                 : format_word("the processor package");
    case WATTS_PLATFORM: return format_word("the whole platform");
    case WATTS_ONLY_ZONE: return format_word("the only zone");
    case WATTS_BATTERY: return format_word("the machine on battery");
    default: return format_word("the machine");
    }
}

struct word power_words_joules(double joules)
{
    static const char *const names[] = {"J", "kJ", "MJ", "GJ"};
    size_t unit = 0;
    if (is_unknown(joules))
        return format_word("-");
    for (; joules >= 999.5 && unit + 1 < COUNT_OF(names); unit++)
        joules /= 1000;
    int decimals = (joules < 99.95) + (joules < 9.995) + (joules < 0.1);
    return format_word("%.*f %s", decimals, joules, names[unit]);
}

struct word power_words_time_left(int64_t left_ns)
{
    int64_t minutes = left_ns / (60 * NS_PER_S);
    if (left_ns >= TIME_LIMIT_NS || minutes / 60 >= 100)
        return format_length(left_ns);
    return minutes < 60 ? format_word("%" PRId64 " min", minutes)
                        : format_word("%" PRId64 " h %" PRId64 " min", minutes / 60, minutes % 60);
}

struct word power_words_battery(const struct power_battery *battery)
{
    struct word word = format_word("%s%s", battery->status == BATTERY_UNKNOWN ? "status " : "",
                                   power_battery_status_name(battery->status));
    if (!is_unknown(battery->charge_percent))
        text_append(word.text, sizeof word.text, ", %.0f%%", battery->charge_percent);
    if (battery->left_ns < TIME_LIMIT_NS)
        text_append(word.text, sizeof word.text, ", %s left",
                    power_words_time_left(battery->left_ns).text);
    return word;
}

/* Only all of it is 100%. */
static int whole_percent(double percent)
{
    return percent < 100 ? MIN((int)(percent + 0.5), 99) : 100;
}

struct word power_words_suspended(struct model *model, struct span span)
{
    int64_t suspended_ns = machine_suspended_ns(model_machine(model), span);
    int64_t slept_ns = power_hardware_sleep_ns(model, span);
    if (slept_ns >= TIME_LIMIT_NS || suspended_ns == 0)
        return format_length(suspended_ns);
    return format_word("%s (%d%% in hardware sleep)", format_length(suspended_ns).text,
                       whole_percent(100 * (double)slept_ns / (double)suspended_ns));
}

bool power_words_finding(struct model *model, const struct figures *figures, char *out, size_t size)
{
    struct power_finding finding = power_finding_of(model, figures);
    if (finding.held_count == 0)
        return false;
    struct word who = finding.package_count == 1 ? format_word("the package")
                      : finding.held_count == 1  ? format_word("package %u", finding.first_held)
                                                 : format_word("%zu packages", finding.held_count);
    const char *verb_ending = finding.held_count == 1 ? "s" : "";
    text_append(out, size, "All CPUs idle together %d%% of the time, but %s %s ",
                whole_percent(finding.together_percent), who.text,
                finding.has_exceptions ? "hardly" : "never");
    if (finding.deepest)
        text_append(out, size, "get%s past %s.", verb_ending, finding.deepest);
    else
        text_append(out, size, "sleep%s.", verb_ending);
    text_append(out, size, " That points to a device or firmware, not to a program.");
    return true;
}
