/* The processors and their idle states, put together from the facts. */
#pragma once

#include "decode/recording/segment.h"
#include "views/model/facts.h"

enum { STATE_NAME_BYTES = 32 };

/* A length of TIME_LIMIT_NS and a power of zero are not known. */
struct idle_state {
    char name[STATE_NAME_BYTES]; /* "#2" for index 2 when it has none */
    bool is_named, polls;
    bool can_be_disabled, is_off_by_default;
    int64_t latency_ns, break_even_ns;
    uint32_t power_mw;
};

struct processor {
    int64_t cpu;
    struct cpu_place place;
    uint32_t group;  /* Windows's processor group plus one, or zero */
    char core_class; /* 'P', 'E', or 'L' for low-power E cores; 0 unless the machine mixes them */
    unsigned state_count;
    struct idle_state *states;
};

struct machine {
    ARRAY(struct processor) cpus;   /* by id */
    struct processor platform;      /* it has states only if the capture shows any */
    unsigned state_count;           /* the most that any CPU has */
    ARRAY(int64_t) marks_ns;        /* in time order */
    ARRAY(struct span) suspensions; /* the same */
    ARRAY(int64_t) slept_before_ns; /* beside those: the length of all earlier ones */
    uint64_t version;               /* each build has another, and moves the processors */
};

/* `states_seen` has, for each lane that events have shown, one more than its count of states. */
void machine_build(struct machine *machine, const struct fact_table *facts,
                   const uint8_t states_seen[LANE_LIMIT]);
bool machine_depends_on(enum event_kind kind);
void machine_free(struct machine *machine);

/* CPU_ALL gives the processor with the most states. NULL for one that does not exist. */
const struct processor *machine_cpu(const struct machine *machine, unsigned cpu);

struct suspensions {
    const struct span *items;
    size_t count;
};

/* Those that reach into the span, of which the first and the last may reach past it. */
struct suspensions machine_suspensions(const struct machine *machine, struct span span);
/* How much of the span the whole machine slept. */
int64_t machine_suspended_ns(const struct machine *machine, struct span span);
/* "busy", "C6", "idle" and so on. `processor` may be NULL. */
const char *machine_activity_name(const struct processor *processor, unsigned activity);
/* As machine_activity_name, but "suspended" for time offline where the span holds a suspension. */
const char *machine_activity_name_in(const struct machine *machine,
                                     const struct processor *processor, unsigned activity,
                                     struct span span);
