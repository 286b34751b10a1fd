#include "sources/power/battery_joint.h"

#include <math.h>

/* No laptop runs on less or draws more. Firmware that has no rate, or none yet, gives zero or
 * numbers such as 65,535 mA, which Linux takes for a negative one and gives as 1 mA. */
#define LEAST_WATTS 0.05
#define MOST_WATTS 500

/* Negative while it charges. Some firmware has no name for a battery that waits for its turn. */
static double given_watts(const struct battery_reading *reading)
{
    double watts = reading->watts <= MOST_WATTS ? reading->watts : NAN;
    switch (reading->status) {
    case BATTERY_DISCHARGING: return watts;
    case BATTERY_CHARGING: return -watts;
    case BATTERY_UNKNOWN: return watts == 0 ? 0 : NAN;
    default: return 0;
    }
}

/* One may charge another, and then what they give together decides. */
static enum battery_status joint_status(const struct battery_readings *readings, double watts)
{
    size_t counts[BATTERY_STATUS_COUNT] = {0};
    ARRAY_EACH (reading, readings)
        counts[reading->status]++;
    if (readings->count == 0)
        return BATTERY_ABSENT;
    if (counts[BATTERY_DISCHARGING] && !(watts < 0))
        return BATTERY_DISCHARGING;
    if (counts[BATTERY_CHARGING])
        return BATTERY_CHARGING;
    if (counts[BATTERY_FULL] == readings->count)
        return BATTERY_FULL;
    return counts[BATTERY_UNKNOWN] == readings->count ? BATTERY_UNKNOWN : BATTERY_NOT_CHARGING;
}

/* A larger battery has more say, if all sizes are known. */
static double joint_percent(const struct battery_readings *readings, double full_wh)
{
    double percent = readings->count > 0 ? 0 : NAN;
    ARRAY_EACH (reading, readings) {
        double weight = full_wh > 0 ? reading->full_wh / full_wh : 1 / (double)readings->count;
        percent += weight * (reading->charge_percent > 100 ? 100 : reading->charge_percent);
    }
    return percent;
}

struct battery_reading battery_joint(const struct battery_readings *readings)
{
    struct battery_reading joint = {.energy_wh = readings->count > 0 ? 0 : NAN};
    ARRAY_EACH (reading, readings) {
        joint.watts += given_watts(reading);
        joint.energy_wh += reading->energy_wh;
        joint.full_wh += reading->full_wh;
    }
    joint.status = joint_status(readings, joint.watts);
    joint.charge_percent = joint_percent(readings, joint.full_wh);
    if (joint.status != BATTERY_DISCHARGING || joint.watts < LEAST_WATTS)
        joint.watts = NAN;
    return joint;
}
