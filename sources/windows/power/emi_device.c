#include "sources/windows/power/emi_device.h"

#include "decode/support/bytes.h"
#include "sources/windows/power/interfaces.h"

enum {
    IOCTL_VERSION = 0x224000,
    IOCTL_METADATA_SIZE = 0x224004,
    IOCTL_METADATA = 0x224008,
    IOCTL_MEASUREMENT = 0x22400c,
};
enum { METADATA_LIMIT_BYTES = 64 * KIB };

/* All that the kernel may write to while a request is under way. */
struct emi_link {
    HANDLE handle;
    OVERLAPPED overlapped;
    struct bytes answer;
    DWORD error; /* of the last request: ERROR_IO_PENDING while it is under way */
};

static void ask(struct emi_link *link, DWORD code, size_t size)
{
    DWORD length = 0;
    ARRAY_RESERVE(&link->answer, size);
    link->overlapped = (OVERLAPPED){.hEvent = link->overlapped.hEvent};
    link->error = DeviceIoControl(link->handle, code, NULL, 0, link->answer.items, (DWORD)size,
                                  &length, &link->overlapped)
                      ? ERROR_SUCCESS
                      : GetLastError();
    link->answer.count = link->error ? 0 : length;
}

void emi_device_ask(struct emi_device *device)
{
    ask(device->link, IOCTL_MEASUREMENT, device->metadata.channels.count * EMI_SAMPLE_BYTES);
}

DWORD emi_device_take(struct emi_device *device, uint64_t deadline_hrtime_ns, struct reader *answer)
{
    struct emi_link *link = device->link;
    if (link->error == ERROR_IO_PENDING) {
        int64_t left_ns = (int64_t)(deadline_hrtime_ns - uv_hrtime());
        DWORD length = 0, wait_ms = (DWORD)(MAX(left_ns, 0) / NS_PER_MS);
        DWORD error =
            GetOverlappedResultEx(link->handle, &link->overlapped, &length, wait_ms, FALSE)
                ? ERROR_SUCCESS
                : GetLastError();
        if (error == ERROR_IO_INCOMPLETE || error == WAIT_TIMEOUT)
            return ERROR_IO_INCOMPLETE;
        link->error = error;
        link->answer.count = error ? 0 : length;
    }
    *answer = bytes_reader(&link->answer);
    return link->error;
}

static DWORD read_metadata(struct emi_device *device, uint64_t deadline_hrtime_ns)
{
    struct reader answer = {0};
    ask(device->link, IOCTL_VERSION, sizeof(uint16_t));
    DWORD error = emi_device_take(device, deadline_hrtime_ns, &answer);
    if (error)
        return error;
    device->version = read_u16(&answer);

    ask(device->link, IOCTL_METADATA_SIZE, sizeof(uint32_t));
    error = emi_device_take(device, deadline_hrtime_ns, &answer);
    if (error)
        return error;
    uint32_t size = read_u32(&answer);
    if (size == 0 || size > METADATA_LIMIT_BYTES)
        return ERROR_INVALID_DATA;

    ask(device->link, IOCTL_METADATA, size);
    error = emi_device_take(device, deadline_hrtime_ns, &answer);
    if (error)
        return error;
    return emi_read_metadata(answer, device->version, &device->metadata) ? ERROR_SUCCESS
                                                                         : ERROR_INVALID_DATA;
}

DWORD emi_device_open(struct emi_device *device, const wchar_t *path, uint64_t deadline_hrtime_ns)
{
    *device = (struct emi_device){0};
    HANDLE handle = interfaces_open(path, FILE_FLAG_OVERLAPPED);
    if (handle == INVALID_HANDLE_VALUE)
        return GetLastError();
    device->link = array_allocate(1, sizeof *device->link);
    device->link->handle = handle;
    device->link->overlapped.hEvent = CreateEventW(NULL, TRUE, FALSE, NULL);
    DWORD error = read_metadata(device, deadline_hrtime_ns);
    if (error)
        emi_device_close(device);
    return error;
}

void emi_device_close(struct emi_device *device)
{
    struct emi_link *link = device->link;
    if (!link)
        return;
    if (link->error == ERROR_IO_PENDING)
        CancelIoEx(link->handle, &link->overlapped);
    bool is_held = emi_device_take(device, 0, &(struct reader){0}) == ERROR_IO_INCOMPLETE;
    CloseHandle(link->handle);
    CloseHandle(link->overlapped.hEvent);
    device->link = NULL;
    if (is_held) /* a driver need not honour the cancellation, so its memory is left to it */
        return;
    ARRAY_FREE(&link->answer);
    free(link);
}
