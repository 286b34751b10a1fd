/* What the decoders of HWP payloads share. */
#pragma once

#include "decode/etw/payload.h"

/* The processors of some (group, mask) pairs. */
struct cpu_masks {
    uint64_t bits[CPU_LIMIT / 64];
    unsigned first; /* CPU_LIMIT when it is empty */
    unsigned end;   /* above the last */
};

/* These return false when a processor cannot be placed. */
bool etw_place_mask(const struct payload *payload, unsigned group, uint64_t mask,
                    struct cpu_masks *cpus);
/* Reads `count` pairs of a u16 group and a u64 mask. */
bool etw_read_group_masks(struct payload *payload, unsigned count, struct cpu_masks *cpus);
/* Reads a u64 mask that names no group, which is then that of the CPU that logged it. */
bool etw_read_own_group_mask(struct payload *payload, struct cpu_masks *cpus);

#define NO_CPUS ((struct cpu_masks){.first = CPU_LIMIT})

static inline bool masks_have(const struct cpu_masks *cpus, unsigned cpu)
{
    return cpus->bits[cpu / 64] >> cpu % 64 & 1;
}

#define EACH_CPU(cpu, cpus)                                                                        \
    for (unsigned(cpu) = (cpus)->first; (cpu) < (cpus)->end; (cpu)++)                              \
        if (masks_have(cpus, cpu))

struct event *etw_event_about(struct payload *payload, enum event_kind kind, unsigned cpu);
struct event *etw_put_measure(struct payload *payload, unsigned cpu, enum measure measure,
                              uint32_t value);
void etw_put_nominal(struct payload *payload, unsigned cpu, uint32_t mhz);
/* Steps over fields that waketop does not use, so that a short payload is still noticed. */
void etw_skip_until(struct payload *payload, size_t offset);
