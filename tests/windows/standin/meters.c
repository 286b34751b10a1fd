/* Drivers of the Energy Meter Interface. It shares no code with the product.
 *
 * In STANDIN_METERS, a device's options are followed by a colon and its channels, as in
 * "version=1:Rail=1500". Each is NAME=MILLIWATTS, with commas between them, and a name that starts
 * with `?` has a unit that is not defined. The options: `version`, otherwise 2; `every=MS`, for one
 * that samples at its own pace; `reset=N`, which counts from zero after N answers; `jump=MS`, which
 * gains 3 kJ at that time of the trace; `unready=N`, which after N answers fails `failures` times;
 * and `cut=BYTES`, which its metadata lack. */
#include "tests/windows/standin/devices.h"

#include <winioctl.h>

#define REQUEST(function) CTL_CODE(FILE_DEVICE_UNKNOWN, function, METHOD_BUFFERED, FILE_READ_ACCESS)
enum { GET_VERSION, GET_METADATA_SIZE, GET_METADATA, GET_MEASUREMENT };
enum { NAME_LENGTH = 16, JUMP_JOULES = 3000 };
#define PWH_PER_JOULE (1e12 / 3600)
#define FIRST_PWH (UINT64_C(1) << 62)
#define FIRST_STAMP UINT64_C(133000000000000000)

/* The channel after this comma or colon, or NULL. */
static const char *next_channel(const char *at, char mark)
{
    at = strchr(at, mark);
    return at ? at + 1 : NULL;
}

static void put_wide(struct bytes *out, const char *text, size_t length)
{
    for (size_t i = 0; i < length; i++)
        bytes_put_integer(out, (uint8_t)text[i], sizeof(WCHAR));
}

static void put_unit(struct bytes *out, const char *channel)
{
    bytes_put_integer(out, *channel == '?' ? 7 : 0, sizeof(ULONG));
}

static void put_name(struct bytes *out, const char *channel)
{
    channel += *channel == '?';
    size_t length = strcspn(channel, "=");
    bytes_put_integer(out, (length + 1) * sizeof(WCHAR), sizeof(USHORT));
    put_wide(out, channel, length);
    put_wide(out, "", 1);
}

static size_t channel_count(const struct device *device)
{
    size_t count = 0;
    for (const char *at = next_channel(device->description, ':'); at; at = next_channel(at, ','))
        count++;
    return count;
}

static void put_metadata(const struct device *device, struct bytes *out)
{
    static const char maker[NAME_LENGTH] = "Acme", model[] = "Sixteen-letters!";
    const char *first = next_channel(device->description, ':');
    bool is_old = device_option(device, "version", 2) == 1;
    if (is_old)
        put_unit(out, first);
    put_wide(out, maker, NAME_LENGTH);
    put_wide(out, model, NAME_LENGTH);
    bytes_put_integer(out, 0x0103, sizeof(USHORT));
    if (!is_old)
        bytes_put_integer(out, channel_count(device), sizeof(USHORT));
    for (const char *at = first; at; at = next_channel(at, ',')) {
        if (!is_old)
            put_unit(out, at);
        put_name(out, at);
    }
    out->count -= (size_t)device_option(device, "cut", 0);
}

static void put_measurement(const struct device *device, uint64_t ticks, struct bytes *out)
{
    uint64_t pace_ticks = MAX(ticks_of_ms((long)device_option(device, "every", 0)), 1);
    ticks -= (ticks - trace.first_ticks) % pace_ticks;
    double now_s = (double)(ticks - trace.first_ticks) / (double)trace.ticks_per_s;
    uint64_t first_pwh = device_has_reached(device, "reset") ? 0 : FIRST_PWH;
    bool has_jumped = 1000 * now_s >= (double)device_option(device, "jump", INT64_MAX);
    for (const char *at = next_channel(device->description, ':'); at; at = next_channel(at, ',')) {
        double joules =
            now_s * strtod(strchr(at, '=') + 1, NULL) / 1000 + (has_jumped ? JUMP_JOULES : 0);
        bytes_put_integer(out, first_pwh + (uint64_t)(joules * PWH_PER_JOULE), 8);
        bytes_put_integer(out, FIRST_STAMP + (uint64_t)(now_s * 1e7), 8);
    }
    note("METERS %u measured", device->number);
}

static ULONG answer(struct device *device, struct device_request request, struct bytes *out)
{
    size_t size;
    int64_t failure_count = device->answer_count - device_option(device, "unready", INT64_MAX);
    if (failure_count >= 0 && failure_count < device_option(device, "failures", 1))
        return ERROR_NOT_READY;
    switch (request.code) {
    case REQUEST(GET_VERSION):
        bytes_put_integer(out, (uint64_t)device_option(device, "version", 2), sizeof(USHORT));
        break;
    case REQUEST(GET_METADATA_SIZE):
        put_metadata(device, out);
        size = out->count;
        out->count = 0;
        bytes_put_integer(out, size, sizeof(ULONG));
        break;
    case REQUEST(GET_METADATA): put_metadata(device, out); break;
    case REQUEST(GET_MEASUREMENT): put_measurement(device, request.ticks, out); break;
    default: return violation(ERROR_INVALID_FUNCTION, "a meter's request %lx", request.code);
    }
    if (request.in || request.in_size || request.out_size != out->count)
        return violation(ERROR_INVALID_PARAMETER, "wrong buffers for request %lx", request.code);
    return 0;
}

const struct device_kind meter_kind = {
    "METERS",
    {0x45BD8344, 0x7ED6, 0x49cf, {0xA4, 0x40, 0xC2, 0x76, 0xC9, 0x33, 0xB0, 0x53}},
    answer,
};
