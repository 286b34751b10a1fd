/* The same group of counters on each CPU, core or package, kept open as CPUs come and go. It can be
 * the state of a collector, whose hooks the functions with a `void *` are. */
#pragma once

#include "sources/linux/power/counter_group.h"
#include "sources/linux/power/cycles.h"

/* What is to be counted. */
struct group_order {
    const char *pmu; /* which names the CPUs of cores and packages */
    enum gauge_scope scope;
    struct pmu_counter counters[CYCLES_LIMIT];
    enum gauge gauges[CYCLES_LIMIT]; /* of those that are residencies */
    size_t count;
    bool lacks_tsc;   /* which otherwise comes first */
    bool is_unlogged; /* so it needs no tracepoint, and only group_set_read reads it */
    bool joins_dies;  /* the counters of each are the whole package's */
};

/* Its times, and those of its cycles, are as uv_hrtime gives them. */
struct group_member {
    bool is_chosen;              /* to read the counters of its CPU, core, die or package */
    struct counter_group *group; /* NULL for a CPU that reads none */
    struct cycles cycles;
    int64_t id;         /* of its CPU, core or package; negative when that is not known */
    int64_t die;        /* only with SCOPE_PACKAGE */
    int64_t logged_ns;  /* of its last sample */
    bool is_concluded;  /* for the collectors of residency */
    double nominal_mhz; /* only with SCOPE_CPU; zero when it is not known */
};

struct group_set {
    struct collector_context *context;
    struct group_order order;
    struct group_plan plan;
    ARRAY(struct group_member) members; /* by CPU id */
    size_t chosen_count;
    unsigned choices;               /* how often the members have been chosen */
    unsigned looks_left;            /* at the topology, since a CPU has arrived */
    struct cpu_set undisturbed;     /* CPUs that are not read while they are busy */
    int64_t missed_ns, gathered_ns; /* the second is a watermark */
    uint64_t logged_count;          /* of the readings that came from samples */
    bool needs_attaching, is_stopped;
    bool cpus_halt; /* for the collector of APERF and MPERF */
};

/* Adds a counter to the order, if the PMU has it. */
bool group_set_order(struct group_order *order, int root, const char *pmu, const char *name);
/* Counts on all CPUs that should, or on none: NULL, with the cause and the remedy. If the kernel
 * has refused, and `error` is not NULL, that gets the negative errno. */
struct group_set *group_set_open(struct collector_context *context, const struct group_order *order,
                                 int *error, struct fault *fault);
/* A time of the capture as the members have it. */
int64_t group_set_hrtime_ns(const struct group_set *set, int64_t time_ns);
/* Reads a member, if it has a group, though that may wake its CPU. */
void group_set_read(struct group_set *set, struct group_member *member);
/* For `conclude`: brings each member's cycles as far as can be done without waking its CPU. */
void group_set_gather(struct group_set *set, int64_t watermark_ns);
/* Whether the CPU is still in the idle period at whose start its last reading was logged. */
bool group_set_is_asleep(const struct group_set *set, unsigned cpu);

void group_set_poll(void *set, struct batch *out);
void group_set_reattach(void *set, unsigned cpu);
void group_set_stop(void *set);
void group_set_close(void *set);
#define GROUP_SET_HOOKS                                                                            \
    .poll = group_set_poll, .reattach = group_set_reattach, .stop = group_set_stop,                \
    .close = group_set_close
