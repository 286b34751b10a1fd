/* What the machine drew and what its hardware did, in the shape that screens and reports use.
 * A real number that is not known is NaN. */
#pragma once

#include "views/model/gauges/values.h"
#include "views/model/model.h"

/* Why the capture has no such figures, or NULL when it has. */
const char *power_unavailable(const struct model *model);
/* Appends what a capture that has some of them lacks, and why. False when it lacks nothing. */
bool power_describe_missing(const struct model *model, char *out, size_t size);

/* Over the part of a window in which it was known. */
struct power_draw {
    double watts, joules;
    int64_t known_ns;
};

/* Of a gauge whose unit is watts. The machine's one figure is GAUGE_WATTS, with an id of zero. */
struct power_draw power_draw_of(const struct figures *figures, enum gauge gauge, unsigned id);
enum watts_basis power_basis(const struct model *model);

struct power_zone {
    unsigned id;
    const char *name; /* the system's own, which may be empty; it lasts until the next chunk */
    enum zone_kind kind;
    int package; /* negative where it has none */
};

struct power_zones {
    struct power_zone *items; /* by id */
    size_t count, capacity;
};

struct power_zone power_zone_of(const struct fact_table *facts, unsigned id);
/* Those that the capture names or the figures tell of. The caller frees them. */
struct power_zones power_zones_of(struct model *model, const struct figures *figures);

/* All batteries together. All but the draw is of the window's end. */
struct power_battery {
    bool exists; /* also when it has gone, which its status says */
    enum battery_status status;
    struct power_draw draw; /* while it discharged */
    double charge_percent;
    int64_t left_ns; /* at the window's mean draw; TIME_LIMIT_NS unless it discharges */
};

/* It asks for the model's last values. */
struct power_battery power_battery_of(struct model *model, const struct figures *figures);

/* Shares of the time, by the hardware's own counters. */
struct power_residency {
    size_t count; /* zero when nothing is known */
    struct residency_share {
        const struct gauge_row *row; /* its `state` is the name */
        double percent;
    } items[STATE_LIMIT]; /* from shallow to deep, and all known */
    double rest_percent;  /* at work, or in a state that has no counter */
};

/* The mean of some cores, or of some packages. */
struct power_residency power_residency_of(const struct figures *figures, enum gauge_scope scope,
                                          const struct gauge_ids *ids);
struct power_residency power_package_residency(const struct figures *figures, unsigned package);
/* Of the CPU's core, which its siblings share. */
struct power_residency power_core_residency(const struct figures *figures,
                                            const struct processor *processor);

/* How long the hardware says that it slept in the span's suspensions. TIME_LIMIT_NS unless there
 * are some, each lies wholly in the span, and each has that figure. */
int64_t power_hardware_sleep_ns(struct model *model, struct span span);

/* As the report has them. The first is NULL for WATTS_NONE. */
const char *power_basis_name(enum watts_basis basis);
const char *power_zone_kind_name(enum zone_kind kind);
const char *power_battery_status_name(enum battery_status status);
