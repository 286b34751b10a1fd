/* A CPU's frequencies and preferences, in the kernel's own terms. Several of these files wake the
 * CPU that they are about, so each is read once. */
#pragma once

#include "decode/event.h"

/* From the CPU's cpufreq folder; -1 when it is missing. */
int64_t cpufreq_number(int root, unsigned cpu, const char *name);
bool cpufreq_is(int root, unsigned cpu, const char *name, const char *value);

/* Overwrites the levels of a FACT_CAPABILITY with those that acpi_cppc has. */
void cpufreq_read_cppc_levels(int root, unsigned cpu, struct event *capability);
/* The highest frequency without turbo, or zero. */
int64_t cpufreq_read_nominal_khz(int root, unsigned cpu);
/* What one level of an HWP request is worth, or zero. */
uint32_t cpufreq_read_hwp_level_khz(int root, unsigned cpu, const struct event *capability,
                                    int64_t nominal_khz);

/* A FACT_EPP_VALUES with the values that the kernel is known to use on this model. */
struct event cpufreq_read_epp_values(int root);
/* The CPU's preference by name, or EPP_NAME_COUNT. `number` is then the file's, or -1. */
enum epp_name cpufreq_read_preference(int root, unsigned cpu, int64_t *number);
