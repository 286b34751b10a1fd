/* The time in interrupts, DPCs and IPIs, by module. */
#pragma once

#include "views/model/cpus.h"
#include "views/model/wakers/ranking.h"

enum { INTERRUPT_ROW_LIMIT = 200 };

struct interrupt_share {
    unsigned cpu;
    uint64_t count;
    int64_t total_ns, longest_ns;
    double per_s, time_share; /* over the time in which the CPU was known; several CPUs add up */
};

/* The time that rates are taken over: that in which the CPU was known, if it ever was.
 * NaN when that is a sliver. */
double wakers_known_s(const struct model *model, const struct figures *figures, unsigned cpu);
struct interrupt_share interrupt_share_of_tally(struct tally tally, unsigned cpu, double over_s);
/* The sum's CPU is that of the longest run. */
void interrupt_share_add(struct interrupt_share *share, struct interrupt_share more);
/* What may go into a sum of CPU time: of a routine on a thread, only how often it ran. */
struct interrupt_share interrupt_share_on_cpu(enum routine_kind kind, struct interrupt_share share);

struct interrupt_row {
    enum routine_kind kind;
    struct routine_name routine; /* of the longest run */
    struct routine_ranking routines;
    bool is_others;
    struct interrupt_share all;
    ARRAY(struct interrupt_share) shares;       /* in CPU order */
    struct interrupt_share profiler, on_thread; /* set by interrupts_join */
};

struct interrupts {
    ARRAY(struct interrupt_row) rows; /* most time first */
};

/* Why the capture has no interrupts, or NULL when it has. */
const char *interrupts_unavailable(const struct model *model);
struct interrupts interrupts_of(const struct model *model, const struct figures *figures,
                                struct cpu_filter cpus);
/* Leaves one row for each module's DPCs and one for its ISRs. A profiler's runs count in full.
 * Those on a thread count as runs, but their time is kept apart. */
void interrupts_join(struct interrupts *interrupts);
void interrupts_free(struct interrupts *interrupts);
