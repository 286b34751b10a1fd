/* The battery class driver.
 *
 * The options in STANDIN_BATTERIES: `capabilities`, `full`, `state`, `capacity` and `rate`, as
 * Windows gives them; `pulled=N`, whose bay is empty after N answers; and `retagged=N`, whose tag
 * changes then. */
#include "tests/windows/standin/devices.h"

#include <winioctl.h>

#include <poclass.h>

enum { NO_SUCH_DEVICE = 433 };

static ULONG tag_of(const struct device *device)
{
    if (device_has_reached(device, "pulled"))
        return BATTERY_TAG_INVALID;
    return 0x700 + 2 * device->number + device_has_reached(device, "retagged");
}

static ULONG tell_tag(const struct device *device, struct device_request request, struct bytes *out)
{
    if (request.in_size != sizeof(ULONG) || load_u32(request.in) != 0)
        return violation(ERROR_INVALID_PARAMETER, "a battery's tag is waited for");
    bytes_put_integer(out, tag_of(device), sizeof(ULONG));
    return load_u32(out->items) == BATTERY_TAG_INVALID ? ERROR_FILE_NOT_FOUND : 0;
}

static ULONG tell_information(const struct device *device, struct device_request request,
                              struct bytes *out)
{
    const BATTERY_QUERY_INFORMATION *query = (const void *)request.in;
    BATTERY_INFORMATION information = {
        .Capabilities = (ULONG)device_option(device, "capabilities", BATTERY_SYSTEM_BATTERY),
        .Technology = 1,
        .DesignedCapacity = 99000,
        .FullChargedCapacity = (ULONG)device_option(device, "full", BATTERY_UNKNOWN_CAPACITY),
    };
    if (request.in_size != sizeof *query || query->InformationLevel != BatteryInformation)
        return violation(ERROR_INVALID_PARAMETER, "a wrong request for a battery's information");
    bytes_put(out, &information, sizeof information);
    return query->BatteryTag == tag_of(device) ? 0 : NO_SUCH_DEVICE;
}

static ULONG tell_status(const struct device *device, struct device_request request,
                         struct bytes *out)
{
    const BATTERY_WAIT_STATUS *wait = (const void *)request.in;
    BATTERY_STATUS status = {
        .PowerState = (ULONG)device_option(device, "state", BATTERY_DISCHARGING),
        .Capacity = (ULONG)device_option(device, "capacity", BATTERY_UNKNOWN_CAPACITY),
        .Voltage = BATTERY_UNKNOWN_VOLTAGE,
        .Rate = (LONG)device_option(device, "rate", BATTERY_UNKNOWN_RATE),
    };
    if (request.in_size != sizeof *wait || wait->Timeout != 0)
        return violation(ERROR_INVALID_PARAMETER, "a battery's status is waited for");
    bytes_put(out, &status, sizeof status);
    return wait->BatteryTag == tag_of(device) ? 0 : NO_SUCH_DEVICE;
}

static ULONG answer(struct device *device, struct device_request request, struct bytes *out)
{
    switch (request.code) {
    case IOCTL_BATTERY_QUERY_TAG: return tell_tag(device, request, out);
    case IOCTL_BATTERY_QUERY_INFORMATION: return tell_information(device, request, out);
    case IOCTL_BATTERY_QUERY_STATUS: return tell_status(device, request, out);
    default: return violation(ERROR_INVALID_FUNCTION, "a battery's request %lx", request.code);
    }
}

const struct device_kind battery_kind = {
    "BATTERIES",
    {0x72631e54, 0x78A4, 0x11d0, {0xbc, 0xf7, 0x00, 0xaa, 0x00, 0xb7, 0xb3, 0x2a}},
    answer,
};
