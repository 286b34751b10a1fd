/* Asks the battery class driver. Batteries come and go, so each read finds and opens them anew. */
#include "sources/power/battery_system.h"
#include "sources/windows/power/interfaces.h"

#include <math.h>
#include <winioctl.h>

#include <poclass.h>

/* Windows's names for these bits are ours for the statuses. */
enum { STATE_DISCHARGING = BATTERY_DISCHARGING, STATE_CHARGING = BATTERY_CHARGING };
#undef BATTERY_DISCHARGING
#undef BATTERY_CHARGING

struct os_batteries {
    GUID kind;
};

struct battery_answers {
    BATTERY_INFORMATION information;
    BATTERY_STATUS status;
};

static DWORD ask(HANDLE battery, DWORD code, void *in, DWORD in_size, void *out, DWORD out_size)
{
    DWORD length = 0;
    if (!DeviceIoControl(battery, code, in, in_size, out, out_size, &length, NULL))
        return GetLastError();
    return length == out_size ? ERROR_SUCCESS : ERROR_INVALID_DATA;
}

/* A UPS is a system battery too, but it also feeds whatever else is plugged into it. */
static bool powers_machine(const BATTERY_INFORMATION *information)
{
    return information->Capabilities & BATTERY_SYSTEM_BATTERY &&
           !(information->Capabilities & BATTERY_IS_SHORT_TERM);
}

/* One that does not power the machine counts as absent. */
static DWORD ask_all(HANDLE battery, struct battery_answers *out)
{
    ULONG wait_ms = 0, tag = BATTERY_TAG_INVALID;
    DWORD error = ask(battery, IOCTL_BATTERY_QUERY_TAG, &wait_ms, sizeof wait_ms, &tag, sizeof tag);
    if (error || tag == BATTERY_TAG_INVALID)
        return error ? error : ERROR_FILE_NOT_FOUND;
    BATTERY_QUERY_INFORMATION query = {.BatteryTag = tag, .InformationLevel = BatteryInformation};
    error = ask(battery, IOCTL_BATTERY_QUERY_INFORMATION, &query, sizeof query, &out->information,
                sizeof out->information);
    if (error || !powers_machine(&out->information))
        return error ? error : ERROR_FILE_NOT_FOUND;
    BATTERY_WAIT_STATUS at_once = {.BatteryTag = tag};
    return ask(battery, IOCTL_BATTERY_QUERY_STATUS, &at_once, sizeof at_once, &out->status,
               sizeof out->status);
}

static double capacity_of(ULONG capacity)
{
    return capacity == BATTERY_UNKNOWN_CAPACITY ? (double)NAN : capacity;
}

static enum battery_status status_of(ULONG state, double rate, double charge_percent)
{
    switch (state & (STATE_DISCHARGING | STATE_CHARGING)) {
    case STATE_DISCHARGING: return BATTERY_DISCHARGING;
    case STATE_CHARGING: return BATTERY_CHARGING;
    case 0: return charge_percent >= 100 ? BATTERY_FULL : BATTERY_NOT_CHARGING;
    default: return rate < 0 ? BATTERY_DISCHARGING : rate > 0 ? BATTERY_CHARGING : BATTERY_UNKNOWN;
    }
}

static struct battery_reading reading_of(const struct battery_answers *answers)
{
    const BATTERY_STATUS *status = &answers->status;
    /* From milliwatts and milliwatt-hours, unless the units are the battery's own. */
    double scale =
        answers->information.Capabilities & BATTERY_CAPACITY_RELATIVE ? (double)NAN : 0.001;
    double rate = (ULONG)status->Rate == BATTERY_UNKNOWN_RATE ? (double)NAN : status->Rate;
    rate = battery_is_no_rate(fabs(rate) * scale) ? (double)NAN : rate;
    double held = capacity_of(status->Capacity);
    double full = capacity_of(answers->information.FullChargedCapacity);
    full = full > 0 ? full : (double)NAN;
    double percent = held > full ? 100 : 100 * held / full;
    return (struct battery_reading){.status = status_of(status->PowerState, rate, percent),
                                    .watts = fabs(rate) * scale,
                                    .energy_wh = held * scale,
                                    .full_wh = full * scale,
                                    .charge_percent = percent};
}

static DWORD read_battery(const wchar_t *path, struct battery_answers *out)
{
    HANDLE battery = interfaces_open(path, 0);
    if (battery == INVALID_HANDLE_VALUE)
        return GetLastError();
    DWORD error = ask_all(battery, out);
    if (interfaces_says_gone(error)) /* or its tag is stale, as when its capacity is learnt anew */
        error = ask_all(battery, out);
    CloseHandle(battery);
    return error;
}

struct os_batteries *os_batteries_open(const struct os_machine *machine)
{
    static const struct os_batteries all = {
        {0x72631e54, 0x78a4, 0x11d0, {0xbc, 0xf7, 0x00, 0xaa, 0x00, 0xb7, 0xb3, 0x2a}}};
    (void)machine;
    wchar_t *paths = interfaces_list(all.kind);
    bool has_any = *paths != 0;
    free(paths);
    return has_any ? array_duplicate(&all, sizeof all) : NULL;
}

void os_batteries_read(struct os_batteries *batteries, struct battery_readings *out)
{
    static const struct battery_reading unknown = {BATTERY_UNKNOWN, NAN, NAN, NAN, NAN};
    wchar_t *paths = interfaces_list(batteries->kind);
    for (const wchar_t *path = paths; *path; path += wcslen(path) + 1) {
        struct battery_answers answers = {0};
        DWORD error = read_battery(path, &answers);
        if (!interfaces_says_gone(error)) /* as an empty bay does */
            *ARRAY_PUSH(out) = error ? unknown : reading_of(&answers);
    }
    free(paths);
}

void os_batteries_close(struct os_batteries *batteries)
{
    free(batteries);
}

void os_keep_on_this_cpu(uv_thread_t *thread)
{
    PROCESSOR_NUMBER cpu;
    GetCurrentProcessorNumberEx(&cpu);
    GROUP_AFFINITY only = {.Mask = (KAFFINITY)1 << cpu.Number, .Group = cpu.Group};
    SetThreadGroupAffinity(*thread, &only, NULL);
}
