#include "sources/windows/pt/ipt_driver.h"

#include "decode/pt/ipt.h"

enum { IOCTL_REQUEST = 0x220004, IOCTL_READ = 0x220006, BUFFER_MAJOR_VERSION = 1 };
enum { REQUEST_BYTES = 0x30, REPLY_BYTES = 0x18, OLD_REQUEST_BYTES = 0x28, OLD_REPLY_BYTES = 0x10 };
#define ELEVATE "Start waketop from an elevated console (Run as administrator)."

struct ipt_message {
    uint32_t major, minor, type, zero;
    struct ipt_arguments arguments;
};

static DWORD send_request(const struct ipt_driver *driver, enum ipt_request type,
                          struct ipt_arguments arguments, void *out, DWORD *size)
{
    struct ipt_message request = {BUFFER_MAJOR_VERSION, 0, type, 0, arguments};
    return DeviceIoControl(driver->device, type == IPT_READ ? IOCTL_READ : IOCTL_REQUEST, &request,
                           driver->request_bytes, out, *size, size, NULL)
               ? ERROR_SUCCESS
               : GetLastError();
}

DWORD ipt_driver_call(const struct ipt_driver *driver, enum ipt_request request,
                      struct ipt_arguments arguments, uint64_t reply[3])
{
    uint64_t unwanted[3];
    DWORD size = driver->reply_bytes;
    return send_request(driver, request, arguments,
                        memset(reply ? reply : unwanted, 0, REPLY_BYTES), &size);
}

DWORD ipt_driver_read(const struct ipt_driver *driver, HANDLE process, uint64_t size,
                      struct bytes *out)
{
    DWORD length = (DWORD)size;
    out->count = 0;
    return send_request(driver, IPT_READ,
                        (struct ipt_arguments){{IPT_TRACE_VERSION, (uintptr_t)process}},
                        memset(bytes_put_space(out, length), 0, length), &length);
}

/* Returns the error of the first call that failed. */
static DWORD start_service(void)
{
    SC_HANDLE manager = OpenSCManagerW(NULL, NULL, SC_MANAGER_CONNECT);
    SC_HANDLE service = manager ? OpenServiceW(manager, L"Ipt", SERVICE_START) : NULL;
    DWORD error = service && StartServiceW(service, 0, NULL) ? ERROR_SUCCESS : GetLastError();
    if (service)
        CloseServiceHandle(service);
    if (manager)
        CloseServiceHandle(manager);
    return error == ERROR_SERVICE_ALREADY_RUNNING ? ERROR_SUCCESS : error;
}

static bool explain_absence(DWORD service_error, DWORD device_error, struct fault *fault)
{
    if (service_error == ERROR_NOT_SUPPORTED)
        return fault_set(
            fault,
            "This machine has no Intel PT: the processor lacks it, or a virtual machine hides it. "
            "A Hyper-V guest needs `Set-VMProcessor NAME -Perfmon ipt,pmu`.");
    if (service_error == ERROR_SERVICE_DOES_NOT_EXIST)
        return fault_set(
            fault, "This Windows has no Ipt service: Intel PT needs Windows 10 1809 or later.");
    if (service_error == ERROR_ACCESS_DENIED || device_error == ERROR_ACCESS_DENIED)
        return fault_set(fault, "Intel PT needs administrator rights. " ELEVATE);
    return fault_set(
        fault, "The Intel PT driver is not running (%s: error %lu). `sc start ipt` may say why.",
        service_error ? "StartService" : "CreateFile",
        service_error ? service_error : device_error);
}

static bool agree_on_version(struct ipt_driver *driver, struct fault *fault)
{
    uint32_t ours[2] = {BUFFER_MAJOR_VERSION, 0}, theirs[2] = {0};
    uint64_t reply[3];
    DWORD size;
    if (DeviceIoControl(driver->device, IOCTL_REQUEST, ours, sizeof ours, theirs, sizeof theirs,
                        &size, NULL) &&
        theirs[0] != BUFFER_MAJOR_VERSION)
        return fault_set(
            fault,
            "The Intel PT driver speaks version %u.%u, and waketop only 1. Please report this.",
            theirs[0], theirs[1]);
    DWORD error = ipt_driver_call(driver, IPT_GET_VERSION, (struct ipt_arguments){{0}}, reply);
    if (error) {
        *driver = (struct ipt_driver){driver->device, OLD_REQUEST_BYTES, OLD_REPLY_BYTES};
        error = ipt_driver_call(driver, IPT_GET_VERSION, (struct ipt_arguments){{0}}, reply);
    }
    if (error)
        return fault_set(
            fault,
            "The Intel PT driver takes requests of neither known size (error %lu). Please "
            "report this.",
            error);
    return (uint16_t)reply[0] == IPT_TRACE_VERSION ||
           fault_set(
               fault,
               "The Intel PT driver writes traces of version %u, and waketop reads only 1. Please "
               "report this.",
               (uint16_t)reply[0]);
}

bool ipt_driver_open(struct ipt_driver *driver, struct fault *fault)
{
    /* The service may be running although we may not start it. */
    DWORD service_error = start_service();
    *driver = (struct ipt_driver){
        CreateFileW(L"\\??\\IPT", FILE_GENERIC_READ, FILE_SHARE_READ, NULL, OPEN_EXISTING,
                    FILE_ATTRIBUTE_NORMAL | FILE_FLAG_SEQUENTIAL_SCAN | FILE_FLAG_NO_BUFFERING,
                    NULL),
        REQUEST_BYTES, REPLY_BYTES};
    if (driver->device == INVALID_HANDLE_VALUE)
        return explain_absence(service_error, GetLastError(), fault);
    if (agree_on_version(driver, fault))
        return true;
    ipt_driver_close(driver);
    return false;
}

void ipt_driver_close(struct ipt_driver *driver)
{
    if (driver->device != INVALID_HANDLE_VALUE)
        CloseHandle(driver->device);
    driver->device = INVALID_HANDLE_VALUE;
}

bool ipt_driver_has_filters(const struct ipt_driver *driver)
{
    return driver->request_bytes >= REQUEST_BYTES;
}
