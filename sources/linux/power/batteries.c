/* The power_supply class. Every read looks at it afresh, since a battery's folder comes and goes
 * with the battery. All files but `type` and `scope` may run the firmware. */
#include "sources/linux/sysfs.h"
#include "sources/power/battery_system.h"

#include <dirent.h>
#include <fcntl.h>
#include <math.h>
#include <pthread.h>
#include <sched.h>
#include <unistd.h>

struct os_batteries {
    DIR *supplies;
};

/* Returns the folder of the next battery that powers the machine, or -1 after the last. */
static int open_next(DIR *supplies)
{
    for (const struct dirent *entry; (entry = readdir(supplies));) {
        char type[16], scope[16];
        sysfs_text(dirfd(supplies), type, sizeof type, "%s/type", entry->d_name);
        if (strcmp(type, "Battery") != 0)
            continue;
        sysfs_text(dirfd(supplies), scope, sizeof scope, "%s/scope", entry->d_name);
        int folder = strcmp(scope, "Device") == 0
                         ? -1
                         : openat(dirfd(supplies), entry->d_name, O_PATH | O_CLOEXEC);
        if (folder >= 0)
            return folder;
    }
    return -1;
}

/* NaN where the file is missing, fails or holds anything but a whole number. */
static double read_number(int folder, const char *name)
{
    char text[32], *end;
    sysfs_text(folder, text, sizeof text, "%s", name);
    long long number = strtoll(text, &end, 10);
    return end == text || *end || number < INT32_MIN || number > INT32_MAX ? NAN : (double)number;
}

/* In volts, watt-hours or ampere-hours. */
static double read_amount(int folder, const char *name)
{
    double millionths = read_number(folder, name);
    return millionths >= 0 ? millionths / 1e6 : NAN;
}

/* In watts or amperes. ACPI gives no sign, and the other drivers disagree on its meaning. */
static double read_rate(int folder, const char *name)
{
    double rate = fabs(read_number(folder, name)) / 1e6;
    return battery_is_no_rate(rate) ? NAN : rate;
}

static enum battery_status read_status(int folder)
{
    static const char *const names[BATTERY_STATUS_COUNT] = {[BATTERY_DISCHARGING] = "Discharging",
                                                            [BATTERY_CHARGING] = "Charging",
                                                            [BATTERY_NOT_CHARGING] = "Not charging",
                                                            [BATTERY_FULL] = "Full"};
    char text[16];
    sysfs_text(folder, text, sizeof text, "status");
    for (enum battery_status status = 0; status < BATTERY_STATUS_COUNT; status++)
        if (names[status] && strcmp(text, names[status]) == 0)
            return status;
    return BATTERY_UNKNOWN;
}

static double read_watts(int folder)
{
    double watts = read_rate(folder, "power_now");
    if (watts > 0)
        return watts;
    double product = read_rate(folder, "current_now") * read_amount(folder, "voltage_now");
    return isnan(product) ? watts : product;
}

/* ACPI gives it as the least. Where there is a greatest too, they are the limits of the cells. */
static double read_nominal_volts(int folder)
{
    double volts = read_amount(folder, "voltage_min_design");
    if (!(volts > 0) || faccessat(folder, "voltage_max_design", F_OK, 0) == 0)
        volts = read_amount(folder, "voltage_now");
    return volts > 0 ? volts : NAN;
}

static void read_charge(int folder, struct battery_reading *reading)
{
    double now = read_amount(folder, "energy_now"), full, wh_each = 1;
    if (isnan(now)) {
        now = read_amount(folder, "charge_now");
        full = read_amount(folder, "charge_full");
        wh_each = read_nominal_volts(folder);
    } else {
        full = read_amount(folder, "energy_full");
    }
    reading->energy_wh = now * wh_each;
    reading->full_wh = full > 0 ? full * wh_each : NAN;
    double percent = now >= 0 && full > 0 ? 100 * now / full : read_number(folder, "capacity");
    reading->charge_percent = percent >= 0 ? percent : NAN;
}

struct os_batteries *os_batteries_open(const struct os_machine *machine)
{
    int file = openat(machine->root, "sys/class/power_supply", O_DIRECTORY | O_CLOEXEC);
    DIR *supplies = file < 0 ? NULL : fdopendir(file);
    int first = supplies ? open_next(supplies) : -1;
    if (first < 0) {
        if (supplies)
            closedir(supplies);
        else if (file >= 0)
            close(file);
        return NULL;
    }
    close(first);
    struct os_batteries *self = array_allocate(1, sizeof *self);
    self->supplies = supplies;
    return self;
}

void os_batteries_read(struct os_batteries *self, struct battery_readings *out)
{
    rewinddir(self->supplies);
    for (int folder; (folder = open_next(self->supplies)) >= 0; close(folder)) {
        if (read_number(folder, "present") == 0) /* one that is built in may lack the file */
            continue;
        struct battery_reading *reading = ARRAY_PUSH(out);
        reading->status = read_status(folder);
        reading->watts = read_watts(folder);
        read_charge(folder, reading);
    }
}

void os_batteries_close(struct os_batteries *self)
{
    closedir(self->supplies);
    free(self);
}

/* The scheduler would rather wake the thread on a CPU that sleeps. */
void os_keep_on_this_cpu(uv_thread_t *thread)
{
    cpu_set_t sets[CPU_LIMIT / CPU_SETSIZE] = {0};
    int cpu = sched_getcpu();
    if (cpu < 0)
        return;
    CPU_SET_S((size_t)cpu, sizeof sets, sets);
    pthread_setaffinity_np(*thread, sizeof sets, sets);
}
