/* The processors as Linux describes them. Nothing here needs rights, or wakes another CPU. */
#include "sources/linux/machine.h"

#include "decode/support/text.h"
#include "sources/linux/idle_routine.h"
#include "sources/linux/sysfs.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#define STATE_FOLDER CPU_FOLDER "/cpu%u/cpuidle/state%u"

struct os_machine *os_machine_open(const char *root, struct fault *fault)
{
    struct os_machine *machine = array_allocate(1, sizeof *machine);
    machine->root = open(root ? root : "/", O_PATH | O_DIRECTORY | O_CLOEXEC);
    machine->proc_stat = openat(machine->root, "proc/stat", O_RDONLY | O_CLOEXEC);
    if (machine->proc_stat >= 0)
        return machine;
    fault_set(fault, "cannot open /proc/stat: %s%s", strerror(errno),
              errno == ENOENT   ? "; mount /proc"
              : errno == EMFILE ? "; raise `ulimit -n`"
                                : "");
    os_machine_close(machine);
    return NULL;
}

void os_machine_close(struct os_machine *machine)
{
    if (machine->proc_stat >= 0)
        close(machine->proc_stat);
    if (machine->root >= 0)
        close(machine->root);
    ARRAY_FREE(&machine->text);
    free(machine);
}

void os_identify(struct event *capture)
{
    capture->capture.system = SYSTEM_LINUX;
}

/* Sockets reuse core ids, so a core or a cache is named by the first CPU in its list. */
static struct cpu_place read_place(int root, unsigned cpu)
{
    struct cpu_place place = {
        .core = (uint32_t)(1 + sysfs_number(root, CPU_FOLDER "/cpu%u/topology/thread_siblings_list",
                                            cpu)),
        .package = (uint32_t)(1 + sysfs_number(
                                      root, CPU_FOLDER "/cpu%u/topology/physical_package_id", cpu)),
    };
    for (unsigned index = 0;; index++) { /* the last is the outermost */
        int64_t first =
            sysfs_number(root, CPU_FOLDER "/cpu%u/cache/index%u/shared_cpu_list", cpu, index);
        if (first < 0)
            break;
        place.cache = (uint32_t)first + 1;
    }

    char path[64];
    snprintf(path, sizeof path, CPU_FOLDER "/cpu%u", cpu);
    int folder = openat(root, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *entries = folder < 0 ? NULL : fdopendir(folder);
    for (struct dirent *entry; entries && (entry = readdir(entries));)
        if (strncmp(entry->d_name, "node", 4) == 0)
            place.node = (uint32_t)strtoul(entry->d_name + 4, NULL, 10) + 1;
    if (entries)
        closedir(entries);
    return place;
}

/* Plus one, and zero for a state that cannot be disabled. The user may have overridden it. */
static uint8_t read_default_status(int root, unsigned cpu, unsigned index)
{
    char text[16];
    if (sysfs_text(root, text, sizeof text, STATE_FOLDER "/default_status", cpu, index))
        return 1 + (strcmp(text, "disabled") == 0);
    return sysfs_number(root, STATE_FOLDER "/disable", cpu, index) >= 0;
}

static void describe_states(int root, unsigned cpu, struct bytes *facts)
{
    char name[64];
    for (unsigned index = 0; index < STATE_LIMIT; index++) {
        if (!sysfs_text(root, name, sizeof name, STATE_FOLDER "/name", cpu, index))
            break;
        struct event fact = event_make(FACT_IDLE_STATE, cpu, 0);
        int64_t latency_us = sysfs_number(root, STATE_FOLDER "/latency", cpu, index);
        int64_t residency_us = sysfs_number(root, STATE_FOLDER "/residency", cpu, index);
        int64_t power_mw = sysfs_number(root, STATE_FOLDER "/power", cpu, index);
        fact.state.index = (uint8_t)index;
        fact.state.off_by_default = read_default_status(root, cpu, index);
        fact.state.latency_ns = to_ns((uint64_t)latency_us, NS_PER_US);
        fact.state.break_even_ns = to_ns((uint64_t)residency_us, NS_PER_US);
        fact_put(facts, &fact, name);
        if (power_mw > 0 && power_mw < INT32_MAX) { /* drivers put 0 or -1 for "not known" */
            int64_t latency_ns = fact.state.latency_ns;
            fact = event_make(FACT_FIRMWARE_STATE, cpu, 0);
            fact.firmware.index = (uint8_t)index;
            fact.firmware.power_mw = (uint32_t)power_mw;
            fact.firmware.latency_ns = latency_ns;
            fact_put(facts, &fact, NULL);
        }
    }
}

static void describe_only_state(unsigned cpu, const char *name, struct bytes *facts)
{
    struct event fact = event_make(FACT_IDLE_STATE, cpu, 0);
    fact.state.latency_ns = fact.state.break_even_ns = TIME_LIMIT_NS;
    fact_put(facts, &fact, name);
}

/* A kernel that was told to poll may register a driver, but never asks it. */
bool machine_has_idle_driver(const struct os_machine *machine)
{
    char name[64];
    struct idle_grounds grounds;
    idle_routine_read_grounds(machine->root, &grounds);
    return sysfs_text(machine->root, name, sizeof name, CPU_FOLDER "/cpuidle/current_driver") &&
           strcmp(name, "none") != 0 && !idle_routine_polling_option(&grounds);
}

static void describe_driver(const struct os_machine *machine, const struct idle_grounds *grounds,
                            struct bytes *facts)
{
    char text[160] = "no cpuidle driver", governor[64];
    if (idle_routine_polling_option(grounds)) {
        text_append(text, sizeof text, ", booted with %s", idle_routine_polling_option(grounds));
    } else if (machine_has_idle_driver(machine)) {
        sysfs_text(machine->root, text, 64, CPU_FOLDER "/cpuidle/current_driver");
        if (sysfs_text(machine->root, governor, sizeof governor,
                       CPU_FOLDER "/cpuidle/current_governor_ro"))
            text_append(text, sizeof text, ", %s governor", governor);
    }
    struct event fact = event_make(FACT_IDLE_DRIVER, 0, 0);
    fact_put(facts, &fact, text);
}

/* Only the file's start is read: on older kernels each further CPU's entry interrupts it. */
static void describe_model(int root, struct bytes *facts)
{
    char model[128];
    struct event fact = event_make(FACT_CPU_MODEL, 0, 0);
    if (sysfs_cpuinfo_value(root, "model name", model, sizeof model))
        fact_put(facts, &fact, model);
}

/* Intel's hybrid parts list the online cores of each kind. */
struct core_kinds {
    struct cpu_set performance, efficient, low_power;
    bool are_listed, have_third_cache;
};

static bool has_third_cache(int root, int64_t cpu)
{
    return cpu >= 0 &&
           sysfs_number(root, CPU_FOLDER "/cpu%d/cache/index3/shared_cpu_list", (int)cpu) >= 0;
}

static void read_core_kinds(int root, struct core_kinds *kinds)
{
    sysfs_cpu_list(root, "sys/devices/cpu_core/cpus", &kinds->performance);
    sysfs_cpu_list(root, "sys/devices/cpu_lowpower/cpus", &kinds->low_power);
    kinds->are_listed = sysfs_cpu_list(root, "sys/devices/cpu_atom/cpus", &kinds->efficient);
    kinds->have_third_cache =
        has_third_cache(root, sysfs_number(root, "sys/devices/cpu_core/cpus"));
}

/* Low-power cores have a list only where their design is another than the E cores'. Everywhere,
 * they lie outside the L3 cache. Other makers give each CPU a capacity. */
static void describe_class(int root, const struct core_kinds *kinds, unsigned cpu, bool has_place,
                           struct bytes *facts)
{
    struct event fact = event_make(FACT_CPU_CLASS, cpu, 0);
    bool is_small = kinds->efficient.has[cpu] || kinds->low_power.has[cpu];
    int64_t rank =
        kinds->are_listed ? !is_small : sysfs_number(root, CPU_FOLDER "/cpu%u/cpu_capacity", cpu);
    fact.cpu_class.rank = (uint32_t)rank;
    fact.cpu_class.is_low_power =
        kinds->low_power.has[cpu] ||
        (is_small && kinds->have_third_cache && !has_third_cache(root, cpu));
    bool is_online = has_place || is_small || kinds->performance.has[cpu];
    if (rank >= 0 && is_online)
        fact_put(facts, &fact, NULL);
}

void os_describe(struct os_machine *machine, struct bytes *facts)
{
    struct cpu_set present;
    struct core_kinds kinds;
    int root = machine->root;
    sysfs_cpu_list(root, CPU_FOLDER "/present", &present);
    read_core_kinds(root, &kinds);
    bool has_driver = machine_has_idle_driver(machine);
    struct idle_grounds grounds;
    idle_routine_read_grounds(root, &grounds);
    for (unsigned cpu = 0; cpu < CPU_LIMIT; cpu++) {
        if (!present.has[cpu])
            continue;
        struct event fact = event_make(FACT_CPU, cpu, 0);
        fact.place = read_place(root, cpu);
        fact_put(facts, &fact, NULL);
        if (has_driver)
            describe_states(root, cpu, facts);
        else
            describe_only_state(cpu, idle_routine_name(&grounds), facts);
        describe_class(root, &kinds, cpu, fact.place.core != 0, facts);
    }
    describe_driver(machine, &grounds, facts);
    describe_model(root, facts);
}

bool os_read_cpu_times(struct os_machine *machine, struct cpu_times *times)
{
    enum { USER, NICE, SYSTEM, IDLE, IO_WAIT, IRQ, SOFT_IRQ, STOLEN, COLUMN_COUNT };
    int64_t tick_ns = NS_PER_S / sysconf(_SC_CLK_TCK);
    times->count = 0;
    if (!sysfs_read_whole(machine->proc_stat, &machine->text))
        return false;
    for (char *next = (char *)machine->text.items; (next = strstr(next, "\ncpu"));) {
        struct cpu_time time = {.cpu = strtoll(next + 4, &next, 10)};
        for (int column = USER; column < COLUMN_COUNT; column++) {
            int64_t spent_ns = to_ns(strtoull(next, &next, 10), tick_ns);
            *(column == IDLE || column == IO_WAIT ? &time.idle_ns : &time.busy_ns) += spent_ns;
        }
        if (time.cpu >= 0 && time.cpu < CPU_LIMIT)
            *ARRAY_PUSH(times) = time;
    }
    return times->count > 0;
}

size_t os_read_state_counters(struct os_machine *machine, unsigned cpu,
                              struct state_counter counters[STATE_LIMIT])
{
    unsigned index = 0;
    for (; index < STATE_LIMIT; index++) {
        int64_t periods = sysfs_number(machine->root, STATE_FOLDER "/usage", cpu, index);
        int64_t time_us =
            periods < 0 ? -1 : sysfs_number(machine->root, STATE_FOLDER "/time", cpu, index);
        if (time_us < 0)
            break;
        counters[index] =
            (struct state_counter){to_ns((uint64_t)time_us, NS_PER_US), (uint64_t)periods};
    }
    return index;
}

bool os_has_one_idle_state(const struct os_machine *machine)
{
    return !machine_has_idle_driver(machine);
}
