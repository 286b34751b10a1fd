/* What the OS asks of each processor and what it gets, in the shape that screens and reports use.
 */
#pragma once

#include "views/model/gauges/values.h"
#include "views/model/model.h"

enum { NOT_KNOWN = -1 };

/* A number that is not known, or that the encoding lacks, is NOT_KNOWN. */
struct hwp_request_view {
    bool exists, has_raw, is_register, inherits;
    enum encoding encoding;
    uint64_t raw;
    int64_t min, max, desired, epp; /* the register's fields in force; a plain level is `desired` */
    int64_t min_percent, max_percent, desired_percent, epp_percent;
    int64_t window_us; /* zero leaves the choice to the processor */
    int64_t autonomous, qos_class;
    const char *epp_name; /* or NULL */
};

struct hwp_figures {
    struct hwp_request_view request;
    int64_t domain, nominal_mhz, measures[MEASURE_COUNT]; /* at the window's end, or NOT_KNOWN */
    int64_t min_mhz, max_mhz;                             /* of the request, or NOT_KNOWN */
    uint64_t changes;
    /* Over the window; NaN when not known. The frequency is the delivered one where
     * hwp_has_delivered_mhz, and else the one asked. */
    double utilization_percent, utility_percent, delivered_percent, frequency_mhz;
    double mean_requested_mhz, parked_percent, capped_percent, throttled_percent;
};

/* Why the capture has no such figures, or NULL when it has. */
const char *hwp_unavailable(const struct model *model);
/* Without these, it has only what the hardware delivered. */
bool hwp_has_requests(const struct model *model);
bool hwp_has_delivered_mhz(const struct model *model);
/* Appends what a capture that has such figures lacks, and why. False when it lacks nothing. */
bool hwp_describe_missing(const struct model *model, char *out, size_t size);
struct hwp_figures hwp_figures_of(const struct model *model, const struct figures *figures,
                                  const struct last_values *last_values, unsigned cpu);
/* `event` may be NULL. */
struct hwp_request_view hwp_request_view_of(const struct model *model,
                                            const struct last_values *last_values,
                                            const struct event *event);
/* NULL when there is none. A class of NOT_KNOWN gives the request of the whole domain. */
const struct event *hwp_domain_request(const struct last_values *last_values, int64_t domain,
                                       int64_t qos_class);

struct hwp_change {
    int64_t time_ns;
    struct event before, after;
};

/* The CPU's newest changes before end_ns, newest first. Returns how many, at most `limit`. */
size_t hwp_newest_changes(struct model *model, unsigned cpu, int64_t end_ns,
                          struct hwp_change *changes, size_t limit);

/* The shares of time with each number of busy CPUs. The caller frees them. */
struct concurrency {
    ARRAY(double) percents; /* empty when not known */
    double mean;
};

/* From idle transitions, while every CPU's state was known. */
struct concurrency hwp_exact_concurrency(const struct figures *figures);
/* As the OS counted it for the park node whose first CPU this is: in the window, or since boot. */
struct concurrency hwp_sampled_concurrency(const struct figures *figures, unsigned cpu);
struct concurrency hwp_concurrency_since_boot(const struct model *model, unsigned cpu);

const char *hwp_encoding_name(enum encoding encoding);
/* NULL for NOT_KNOWN, and for a class without a name. */
const char *hwp_qos_class_name(int64_t qos_class);
