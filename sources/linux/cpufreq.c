#include "sources/linux/cpufreq.h"

#include "decode/hwp/registers.h"
#include "sources/linux/sysfs.h"

#define POLICY CPU_FOLDER "/cpu%u/cpufreq"
#define INTEL_PSTATE CPU_FOLDER "/intel_pstate"

int64_t cpufreq_number(int root, unsigned cpu, const char *name)
{
    int64_t number = sysfs_number(root, POLICY "/%s", cpu, name);
    return number < INT32_MAX ? number : -1;
}

bool cpufreq_is(int root, unsigned cpu, const char *name, const char *value)
{
    char text[32];
    return sysfs_text(root, text, sizeof text, POLICY "/%s", cpu, name) && strcmp(text, value) == 0;
}

static int64_t cppc_number(int root, unsigned cpu, const char *name)
{
    return sysfs_number(root, CPU_FOLDER "/cpu%u/acpi_cppc/%s", cpu, name);
}

static bool read_level(int root, unsigned cpu, const char *name, uint8_t *level)
{
    int64_t number = cppc_number(root, cpu, name);
    if (number <= 0 || number > UINT8_MAX)
        return false;
    *level = (uint8_t)number;
    return true;
}

/* Where there is a guaranteed level, that is the one behind base_frequency. */
void cpufreq_read_cppc_levels(int root, unsigned cpu, struct event *capability)
{
    read_level(root, cpu, "lowest_perf", &capability->capability.lowest);
    read_level(root, cpu, "lowest_nonlinear_perf", &capability->capability.efficient);
    if (!read_level(root, cpu, "guaranteed_perf", &capability->capability.nominal))
        read_level(root, cpu, "nominal_perf", &capability->capability.nominal);
    read_level(root, cpu, "highest_perf", &capability->capability.highest);
}

/* An ACPI table stands for all of turbo by one more entry, 1 MHz above the nominal one. */
static int64_t top_of_table_khz(int root, unsigned cpu)
{
    char text[1024], *end;
    int64_t top_khz = 0, second_khz = 0;
    sysfs_text(root, text, sizeof text, POLICY "/scaling_available_frequencies", cpu);
    for (char *next = text;; next = end) {
        int64_t khz = strtoll(next, &end, 10);
        if (khz <= 0 || khz >= INT32_MAX)
            return top_khz - second_khz == 1000 ? second_khz : top_khz;
        second_khz = MAX(second_khz, MIN(khz, top_khz));
        top_khz = MAX(top_khz, khz);
    }
}

/* intel_pstate counts its P-states, and gives turbo's share of them, worked out in 256ths. */
static int64_t below_turbo_khz(int root, int64_t min_khz, int64_t max_khz)
{
    int64_t count = sysfs_number(root, INTEL_PSTATE "/num_pstates");
    int64_t turbo_percent = sysfs_number(root, INTEL_PSTATE "/turbo_pct");
    if (count < 2 || count > UINT8_MAX || min_khz <= 0 || max_khz <= min_khz)
        return 0;
    bool is_turbo_off = sysfs_number(root, INTEL_PSTATE "/no_turbo") == 1;
    if (is_turbo_off && max_khz - min_khz != (count - 1) * P_STATE_STEP_KHZ)
        return max_khz; /* the kernel has left turbo out of it */
    for (int64_t plain = count; plain > 0; plain--)
        if (100 - 256 * plain / count * 100 / 256 == turbo_percent)
            return min_khz + (max_khz - min_khz) * (plain - 1) / (count - 1);
    return 0;
}

static int64_t brand_khz(int root)
{
    char brand[128] = "", *end;
    sysfs_cpuinfo_value(root, "model name", brand, sizeof brand);
    const char *at = strstr(brand, "@ ");
    if (!at)
        return 0;
    int64_t ghz = strtol(at + 2, &end, 10);
    int64_t hundredths = *end == '.' ? strtol(end + 1, &end, 10) : -1;
    bool is_sound = ghz >= 0 && ghz < 10 && hundredths >= 0 && end == at + strlen("@ 2.60");
    return is_sound && strcmp(end, "GHz") == 0 ? (100 * ghz + hundredths) * 10000 : 0;
}

/* The driver's own word comes first. Firmware's nominal_freq is often that of another kind of core,
 * or in another unit. */
int64_t cpufreq_read_nominal_khz(int root, unsigned cpu)
{
    int64_t khz = cpufreq_number(root, cpu, "base_frequency");
    if (khz > 0 || (khz = top_of_table_khz(root, cpu)) > 0)
        return khz;
    int64_t min_khz = cpufreq_number(root, cpu, "cpuinfo_min_freq");
    int64_t max_khz = cpufreq_number(root, cpu, "cpuinfo_max_freq");
    khz = below_turbo_khz(root, min_khz, max_khz);
    if (khz > 0)
        return khz;
    khz = CLAMP(cppc_number(root, cpu, "nominal_freq"), 0, UINT16_MAX) * 1000;
    if (khz > 0 && khz >= min_khz && (max_khz <= 0 || khz <= max_khz + max_khz / 100))
        return khz;
    return max_khz > 0 ? brand_khz(root) : 0;
}

/* Rounded up, so that the level that gives it comes to the whole frequency again. */
static uint32_t per_level_khz(int64_t khz, unsigned level)
{
    return khz > 0 && level > 0 ? (uint32_t)((khz + level - 1) / level) : 0;
}

/* A level is one P-state, but on most cores of hybrid processors it is less. There the top
 * frequency gives the closest figure, unless turbo is off and that is the nominal one. */
uint32_t cpufreq_read_hwp_level_khz(int root, unsigned cpu, const struct event *capability,
                                    int64_t nominal_khz)
{
    unsigned nominal = capability->capability.nominal, highest = capability->capability.highest;
    int64_t max_khz = cpufreq_number(root, cpu, "cpuinfo_max_freq");
    if (nominal_khz <= 0)
        return 0;
    if (nominal == 0 || highest == 0)
        return sysfs_number(root, "sys/devices/cpu_atom/cpus") < 0 ? P_STATE_STEP_KHZ : 0;
    if (nominal_khz == (int64_t)nominal * P_STATE_STEP_KHZ || max_khz <= nominal_khz)
        return per_level_khz(nominal_khz, nominal);
    return per_level_khz(max_khz, highest);
}

struct event cpufreq_read_epp_values(int root)
{
    /* Models of Intel's family 6 for which intel_pstate has values of its own. */
    static const struct {
        const char *model;
        uint8_t values[EPP_NAME_COUNT];
    } models[] = {
        {"154", {0, 102, 192, 255}}, /* Alder Lake, mobile */
        {"143", {0, 32, 192, 255}},  /* Sapphire Rapids */
        {"207", {0, 32, 192, 255}},  /* Emerald Rapids */
        {"173", {0, 32, 192, 255}},  /* Granite Rapids */
        {"174", {0, 32, 192, 255}},  /* Granite Rapids D */
        {"170", {16, 64, 179, 255}}, /* Meteor Lake */
        {"198", {16, 64, 179, 255}}, /* Arrow Lake */
    };
    struct event fact = event_make(FACT_EPP_VALUES, 0, 0);
    char model[16] = "";
    for (enum epp_name name = 0; name < EPP_NAME_COUNT; name++)
        fact.epp.values[name] = usual_epp(name);
    if (sysfs_cpuinfo_has(root, "flags", "cppc"))
        fact.epp.balance_power = 191;
    else if (sysfs_cpuinfo_has(root, "cpu family", "6"))
        sysfs_cpuinfo_value(root, "model", model, sizeof model);
    for (size_t i = 0; i < COUNT_OF(models); i++)
        if (strcmp(model, models[i].model) == 0)
            memcpy(fact.epp.values, models[i].values, sizeof fact.epp.values);
    return fact;
}

enum epp_name cpufreq_read_preference(int root, unsigned cpu, int64_t *number)
{
    static const char *const names[EPP_NAME_COUNT] = {
        [EPP_PERFORMANCE] = "performance",
        [EPP_BALANCE_PERFORMANCE] = "balance_performance",
        [EPP_BALANCE_POWER] = "balance_power",
        [EPP_POWER] = "power",
    };
    char text[32], *end;
    sysfs_text(root, text, sizeof text, POLICY "/energy_performance_preference", cpu);
    *number = strtoll(text, &end, 10);
    if (end == text || *number < 0 || *number > UINT8_MAX)
        *number = -1;
    enum epp_name name = 0;
    while (name < EPP_NAME_COUNT && strcmp(text, names[name]) != 0)
        name++;
    return name;
}
