/* What each system supplies to read the batteries that power the machine. Those of mice and other
 * devices do not count. */
#pragma once

#include "decode/power/vocabulary.h"
#include "sources/os.h"

/* One battery that is present. Each number is NaN when it is unknown. */
struct battery_reading {
    enum battery_status status;
    double watts;              /* without a sign: the status gives the direction */
    double energy_wh, full_wh; /* what it holds now, and held when it was last full */
    double charge_percent;     /* may be known without those two */
};

struct battery_readings {
    struct battery_reading *items;
    size_t count, capacity;
};

/* Sixteen ones in mW or mA, by which some ACPI firmware says that it has none. */
static inline bool battery_is_no_rate(double rate)
{
    return rate > 65.5345 && rate < 65.5355;
}

struct os_batteries;

/* NULL on a machine without a battery. It runs on the loop, so it asks no firmware. The result must
 * not depend on `machine` afterwards, since a read that hangs outlives that. */
struct os_batteries *os_batteries_open(const struct os_machine *machine);
/* Appends those that are present now, also any that came later. It runs on a thread of its own, and
 * may block for any time. */
void os_batteries_read(struct os_batteries *batteries, struct battery_readings *out);
/* On either thread, but never during a read. */
void os_batteries_close(struct os_batteries *batteries);

/* Has the thread run next on the caller's CPU, which is awake, as far as the system allows. */
void os_keep_on_this_cpu(uv_thread_t *thread);
