#include "views/text/power_checks.h"

#include "views/model/idle/idle.h"
#include "views/model/power/power.h"
#include "views/text/gauge_words.h"

#include <math.h>

/* The counters are read at other moments than the events are cut at. */
#define SLACK_PERCENT 10.0
/* These are read together, and only rounding can part them. */
#define SUM_SLACK_PERCENT 2.0
/* Energy counters are partly estimates. */
#define SLACK_WATTS 0.2
#define SLACK_SHARE 0.05
/* A battery's firmware averages over many seconds, so it may not have seen a burst yet. */
#define BATTERY_FACTOR 2.0
#define LEAST_MHZ 100.0
#define MOST_MHZ 8000.0

/* Of all the places where one figure must stay below another, the one where it does so least. */
struct closest_pair {
    const char *lesser_name, *greater_name;
    enum unit unit;
    bool is_made;
    double lesser, greater, excess;
    struct word place;
};

static void compare(struct closest_pair *self, struct word place, double lesser, double greater,
                    double slack)
{
    double excess = lesser - greater - slack;
    if (is_unknown(excess) || (self->is_made && excess <= self->excess))
        return;
    self->is_made = true;
    self->place = place;
    self->lesser = lesser;
    self->greater = greater;
    self->excess = excess;
}

static bool tell(const struct closest_pair *self, struct bytes *lines)
{
    if (!self->is_made)
        return true;
    bytes_printf(lines, "%s: %s %s, %s %s: they %s\n", self->place.text, self->lesser_name,
                 format_quantity(self->unit, self->lesser).text, self->greater_name,
                 format_quantity(self->unit, self->greater).text,
                 self->excess > 0               ? "DISAGREE"
                 : self->lesser > self->greater ? "nearly agree"
                                                : "agree");
    return self->excess <= 0;
}

static double watts_slack(double watts)
{
    return SLACK_WATTS + SLACK_SHARE * watts;
}

/* Of the zones of one kind in a package, or with a negative one in the machine. */
static double watts_of_kind(const struct power_zones *zones, const struct figures *figures,
                            enum zone_kind kind, int64_t package)
{
    double sum = NAN;
    ARRAY_EACH (zone, zones) {
        double watts = power_draw_of(figures, GAUGE_ZONE_WATTS, zone->id).watts;
        if (zone->kind == kind && (package < 0 || zone->package == package) && !is_unknown(watts))
            sum = is_unknown(sum) ? watts : sum + watts;
    }
    return sum;
}

static bool check_energy(struct model *model, const struct figures *figures, struct bytes *lines)
{
    struct closest_pair parts = {"its parts draw", "the whole", .unit = UNIT_WATTS};
    struct closest_pair platform = {"the packages draw", "the platform", .unit = UNIT_WATTS};
    struct closest_pair battery = {"the packages draw", "the battery gives", .unit = UNIT_WATTS};
    struct power_zones zones = power_zones_of(model, figures);
    ARRAY_EACH (zone, &zones) {
        if (zone->kind != ZONE_PACKAGE || zone->package < 0)
            continue;
        double cores = watts_of_kind(&zones, figures, ZONE_CORES, zone->package);
        double graphics = watts_of_kind(&zones, figures, ZONE_GRAPHICS, zone->package);
        double whole = watts_of_kind(&zones, figures, ZONE_PACKAGE, zone->package);
        compare(&parts, gauge_words_owner(&model->facts, SCOPE_PACKAGE, (unsigned)zone->package),
                is_unknown(cores) || is_unknown(graphics) ? fmax(cores, graphics)
                                                          : cores + graphics,
                whole, watts_slack(whole));
    }
    double packages = watts_of_kind(&zones, figures, ZONE_PACKAGE, -1);
    double given = power_draw_of(figures, GAUGE_BATTERY_WATTS, 0).watts;
    struct word machine = gauge_words_owner(&model->facts, SCOPE_MACHINE, 0);
    compare(&platform, machine, packages, watts_of_kind(&zones, figures, ZONE_PLATFORM, -1),
            watts_slack(packages));
    compare(&battery, machine, packages, given, (BATTERY_FACTOR - 1) * given);
    ARRAY_FREE(&zones);
    bool agrees = tell(&parts, lines);
    agrees &= tell(&platform, lines);
    return tell(&battery, lines) && agrees;
}

static double asleep_percent(struct power_residency residency)
{
    double percent = residency.count > 0 ? 0 : (double)NAN;
    ARRAY_EACH (share, &residency)
        percent += share->percent;
    return percent;
}

/* Its time unknown may have been either. */
static double most_idle_percent(const struct model *model, const struct figures *figures,
                                unsigned cpu)
{
    struct idle_figures idle = idle_figures_of(model, figures, cpu);
    return idle_percent(&idle, idle.idle_ns + idle.time_ns[ACTIVITY_UNKNOWN]);
}

/* A CPU that polls is idle to the OS and at work to MPERF, so only the other way is an error. */
static bool check_cpus(struct model *model, const struct figures *figures, struct bytes *lines)
{
    struct closest_pair sums = {"measured states add up to", "of at most", .unit = UNIT_PERCENT};
    struct closest_pair cores = {"its core measured asleep", "idle by the OS",
                                 .unit = UNIT_PERCENT};
    struct closest_pair packages = {"its package measured asleep", "idle by the OS",
                                    .unit = UNIT_PERCENT};
    struct closest_pair busy = {"busy by the OS", "by MPERF", .unit = UNIT_PERCENT};
    const struct fact *capture = fact_single(&model->facts, FACT_CAPTURE, 0);
    /* Windows logs its own estimates under the same gauges. */
    bool has_mperf = capture && capture->event.capture.system == SYSTEM_LINUX;
    ARRAY_EACH (processor, &model_machine(model)->cpus) {
        unsigned cpu = (unsigned)processor->cpu;
        struct word place = gauge_words_owner(&model->facts, SCOPE_CPU, cpu);
        double idle = most_idle_percent(model, figures, cpu);
        double core = asleep_percent(power_core_residency(figures, processor));
        double package =
            processor->place.package
                ? asleep_percent(power_package_residency(figures, processor->place.package - 1))
                : (double)NAN;
        double delivered = gauge_mean_of(figures, cpu, GAUGE_DELIVERED);
        compare(&sums, place, fmax(core, package), 100, SUM_SLACK_PERCENT);
        compare(&cores, place, core, idle, SLACK_PERCENT);
        compare(&packages, place, package, idle, SLACK_PERCENT);
        if (has_mperf && delivered > 0)
            compare(&busy, place, 100 - idle,
                    100 * gauge_mean_of(figures, cpu, GAUGE_UTILITY) / delivered, SLACK_PERCENT);
    }
    bool agrees = tell(&sums, lines);
    agrees &= tell(&cores, lines);
    agrees &= tell(&packages, lines);
    return tell(&busy, lines) && agrees;
}

static bool check_frequency(struct model *model, const struct figures *figures, struct bytes *lines)
{
    double least = NAN, most = NAN;
    ARRAY_EACH (processor, &model_machine(model)->cpus) {
        double mhz = gauge_mean_of(figures, (unsigned)processor->cpu, GAUGE_DELIVERED_MHZ);
        least = fmin(least, mhz);
        most = fmax(most, mhz);
    }
    if (is_unknown(most))
        return true;
    bool is_sound = least >= LEAST_MHZ && most <= MOST_MHZ;
    bytes_printf(lines, "the CPUs delivered %.0f to %.0f MHz%s\n", least, most,
                 is_sound ? "" : ", which CANNOT BE");
    return is_sound;
}

bool power_checks_explain(struct model *model, const struct figures *figures, struct bytes *lines)
{
    bool agrees = check_energy(model, figures, lines);
    agrees &= check_cpus(model, figures, lines);
    return check_frequency(model, figures, lines) && agrees;
}
