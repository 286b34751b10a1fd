/* The vocabulary of energy and batteries. Stored by number. */
#pragma once

/* What an energy zone measures. A package holds its cores and its graphics, and the platform holds
 * everything, so only zones of one kind may be added up. */
enum zone_kind {
    ZONE_OTHER = 0, /* it may overlap any other */
    ZONE_PACKAGE = 1,
    ZONE_CORES = 2,
    ZONE_GRAPHICS = 3,
    ZONE_MEMORY = 4,
    ZONE_PLATFORM = 5,
    ZONE_KIND_COUNT,
};

enum { ZONE_LIMIT = 512 }; /* their ids lie below this */

/* What GAUGE_WATTS stands for: the first of these that the machine has. */
enum watts_basis {
    WATTS_NONE = 0,
    WATTS_PACKAGES = 1, /* all of them together */
    WATTS_PLATFORM = 2,
    WATTS_ONLY_ZONE = 3, /* of whatever kind */
    WATTS_BATTERY = 4,   /* known only while it discharges */
    WATTS_BASIS_COUNT,
};

enum battery_status {
    BATTERY_ABSENT = 0, /* it was there, and has gone */
    BATTERY_UNKNOWN = 1,
    BATTERY_DISCHARGING = 2,
    BATTERY_CHARGING = 3,
    BATTERY_NOT_CHARGING = 4,
    BATTERY_FULL = 5,
    BATTERY_STATUS_COUNT,
};
