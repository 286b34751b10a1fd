/* The configuration manager's lists of devices, and the I/O manager's part in their requests. */
#include "tests/windows/standin/devices.h"

#include <cfgmgr32.h>
#include <malloc.h>
#include <stdio.h>

#define PATH_START L"\\\\?\\STANDIN#"
enum { DEVICE_LIMIT = 32, OPENING_LIMIT = 64, PENDING_MS = 20, NO_SUCH_DEVICE = 433 };

struct opening {
    HANDLE handle; /* NULL in a free place */
    struct device *device;
    bool is_overlapped;
    /* Of a request that is under way. */
    OVERLAPPED *overlapped;
    struct device_request request;
    void *out;
    uint64_t due_ticks;
    bool is_cancelled;
};

static SRWLOCK lock;
static struct device devices[DEVICE_LIMIT];
static size_t device_count;
static struct opening openings[OPENING_LIMIT];
static __typeof__(CreateFileW) *next_create_file;
static __typeof__(DeviceIoControl) *next_control;
static __typeof__(CancelIoEx) *next_cancel;
static __typeof__(CloseHandle) *next_close;

int64_t device_option(const struct device *device, const char *word, int64_t otherwise)
{
    size_t length = strlen(word);
    for (const char *at = device->description; *at && *at != ':'; at += strcspn(at, " :")) {
        at += *at == ' ';
        if (strncmp(at, word, length) == 0 && strchr("= :", at[length]))
            return at[length] == '=' ? strtoll(at + length + 1, NULL, 0) : 1;
    }
    return otherwise;
}

bool device_has_reached(const struct device *device, const char *word)
{
    return device->answer_count >= device_option(device, word, INT64_MAX);
}

static void add_devices(const struct device_kind *kind)
{
    unsigned number = 0;
    for (const char *at = setting(kind->setting); at && *at && device_count < DEVICE_LIMIT;) {
        struct device *device = &devices[device_count++];
        int length = (int)strcspn(at, ";");
        *device = (struct device){.kind = kind, .number = number++};
        snprintf(device->description, sizeof device->description, "%.*s", length, at);
        at += length + (at[length] == ';');
    }
}

__attribute__((constructor)) static void add_all_devices(void)
{
    add_devices(&meter_kind);
    add_devices(&battery_kind);
}

static bool is_gone(const struct device *device)
{
    return device_has_reached(device, "gone");
}

/* Returns the length, with the NULs. */
static ULONG write_list(const GUID *class, const wchar_t *id, ULONG flags, wchar_t *list)
{
    int length = 0;
    if (id || flags != CM_GET_DEVICE_INTERFACE_LIST_PRESENT)
        violation(0, "a list of other devices than those that are present");
    for (size_t i = 0; i < device_count; i++)
        if (IsEqualGUID(class, &devices[i].kind->interface_class) && !is_gone(&devices[i]))
            length += swprintf(list + length, MAX_PATH, PATH_START L"%u", (unsigned)i) + 1;
    list[length] = 0;
    return (ULONG)length + 1;
}

/* The first size is out of date by the time that it is used. */
static CONFIGRET WINAPI get_list_size(ULONG *length, GUID *class, wchar_t *id, ULONG flags)
{
    static LONG calls;
    wchar_t list[DEVICE_LIMIT * MAX_PATH];
    *length = InterlockedIncrement(&calls) == 1 ? 1 : write_list(class, id, flags, list);
    return CR_SUCCESS;
}

static CONFIGRET WINAPI get_list(GUID *class, wchar_t *id, wchar_t *out, ULONG room, ULONG flags)
{
    wchar_t list[DEVICE_LIMIT * MAX_PATH];
    ULONG length = write_list(class, id, flags, list);
    if (length > room)
        return CR_BUFFER_SMALL;
    memcpy(out, list, length * sizeof *list);
    return CR_SUCCESS;
}

static struct opening *find_opening(HANDLE handle)
{
    for (size_t i = 0; handle && i < OPENING_LIMIT; i++)
        if (openings[i].handle == handle)
            return &openings[i];
    return NULL;
}

static HANDLE add_opening(struct device *device, DWORD flags)
{
    HANDLE handle = CreateEventW(NULL, FALSE, FALSE, NULL);
    size_t place = 0;
    AcquireSRWLockExclusive(&lock);
    while (place < OPENING_LIMIT && (openings[place].handle || openings[place].overlapped))
        place++;
    if (place < OPENING_LIMIT)
        openings[place] =
            (struct opening){handle, device, .is_overlapped = flags & FILE_FLAG_OVERLAPPED};
    else
        violation(0, "devices are left open");
    ReleaseSRWLockExclusive(&lock);
    return handle;
}

static HANDLE WINAPI create_file(const wchar_t *name, DWORD access, DWORD sharing,
                                 SECURITY_ATTRIBUTES *security, DWORD disposition, DWORD flags,
                                 HANDLE model)
{
    if (wcsncmp(name, PATH_START, wcslen(PATH_START)) != 0)
        return next_create_file(name, access, sharing, security, disposition, flags, model);
    struct device *device = &devices[wcstoul(name + wcslen(PATH_START), NULL, 10)];
    if (access != GENERIC_READ || sharing != (FILE_SHARE_READ | FILE_SHARE_WRITE) ||
        disposition != OPEN_EXISTING)
        violation(0, "a device is opened with rights %lx and sharing %lx", access, sharing);
    if (!is_gone(device) && !device_option(device, "denied", 0))
        return add_opening(device, flags);
    SetLastError(is_gone(device) ? ERROR_FILE_NOT_FOUND : ERROR_ACCESS_DENIED);
    return INVALID_HANDLE_VALUE;
}

static BOOL fail_with(ULONG error)
{
    SetLastError(error);
    return FALSE;
}

/* What lies beyond the answer in the buffer is spoilt. */
static BOOL complete(struct opening *opening, DWORD *returned)
{
    struct device *device = opening->device;
    struct bytes answer = {0};
    opening->request.ticks = clock_ticks();
    if (opening->overlapped)
        opening->request.ticks = MIN(opening->request.ticks, opening->due_ticks);
    ULONG error = opening->is_cancelled ? ERROR_OPERATION_ABORTED
                  : is_gone(device)     ? NO_SUCH_DEVICE
                                        : device->kind->answer(device, opening->request, &answer);
    if (!error && answer.count > opening->request.out_size)
        error =
            violation(ERROR_INSUFFICIENT_BUFFER, "no room for answer %lx", opening->request.code);
    *returned = error ? 0 : (DWORD)answer.count;
    memset(opening->out, 0x7f, opening->request.out_size);
    if (*returned > 0)
        memcpy(opening->out, answer.items, *returned);
    ARRAY_FREE(&answer);
    device->answer_count++;
    opening->overlapped = NULL;
    return !error || fail_with(error);
}

static BOOL WINAPI control(HANDLE handle, DWORD code, void *in, DWORD in_size, void *out,
                           DWORD out_size, DWORD *returned, OVERLAPPED *overlapped)
{
    struct opening *opening = find_opening(handle);
    if (!opening)
        return next_control(handle, code, in, in_size, out, out_size, returned, overlapped);
    if (opening->overlapped || opening->is_overlapped != (overlapped != NULL))
        return fail_with(violation(ERROR_INVALID_PARAMETER, "a request's OVERLAPPED is misused"));
    opening->request = (struct device_request){code, in_size, out_size, .in = in};
    opening->out = out;
    opening->is_cancelled = false;
    bool is_hung = device_has_reached(opening->device, "hung");
    if (!is_hung && !device_option(opening->device, "pending", 0))
        return complete(opening, returned);
    if (!overlapped) {
        Sleep(is_hung ? INFINITE : PENDING_MS);
        return complete(opening, returned);
    }
    opening->overlapped = overlapped;
    opening->due_ticks = is_hung ? UINT64_MAX : clock_ticks() + ticks_of_ms(PENDING_MS);
    return fail_with(ERROR_IO_PENDING);
}

/* A wait that would succeed takes no time, so that a busy test machine cannot make it fail. */
static BOOL WINAPI get_result(HANDLE handle, OVERLAPPED *overlapped, DWORD *returned, DWORD wait_ms,
                              BOOL is_alertable)
{
    struct opening *opening = find_opening(handle);
    if (!opening)
        return GetOverlappedResultEx(handle, overlapped, returned, wait_ms, is_alertable);
    if (overlapped != opening->overlapped)
        return fail_with(violation(ERROR_INVALID_PARAMETER, "the result of no request"));
    if (wait_ms > 0)
        note("%s %u waited for: %lx", opening->device->kind->setting, opening->device->number,
             opening->request.code);
    if (opening->due_ticks != UINT64_MAX && (wait_ms > 0 || clock_ticks() >= opening->due_ticks))
        return complete(opening, returned);
    Sleep(wait_ms);
    return fail_with(wait_ms > 0 ? WAIT_TIMEOUT : ERROR_IO_INCOMPLETE);
}

static BOOL WINAPI cancel(HANDLE handle, OVERLAPPED *overlapped)
{
    struct opening *opening = find_opening(handle);
    if (!opening)
        return next_cancel(handle, overlapped);
    opening->is_cancelled = true;
    return TRUE;
}

static BOOL WINAPI close_handle(HANDLE handle)
{
    struct opening *opening = find_opening(handle);
    if (opening) {
        if (is_gone(opening->device))
            note("%s %u released", opening->device->kind->setting, opening->device->number);
        opening->handle = NULL;
    }
    return next_close(handle);
}

static bool holds(void *block, const void *address)
{
    return (uintptr_t)address - (uintptr_t)block < _msize(block);
}

static void free_block(void *block)
{
    for (size_t i = 0; block && device_count > 0 && i < OPENING_LIMIT; i++)
        if (openings[i].overlapped &&
            (holds(block, openings[i].overlapped) || holds(block, openings[i].out)))
            violation(0, "memory is freed that a request under way will write to");
    free(block);
}

HOOKS({"CM_Get_Device_Interface_List_SizeW", get_list_size, NULL},
      {"CM_Get_Device_Interface_ListW", get_list, NULL},
      {"CreateFileW", create_file, &next_create_file}, {"DeviceIoControl", control, &next_control},
      {"GetOverlappedResultEx", get_result, NULL}, {"CancelIoEx", cancel, &next_cancel},
      {"CloseHandle", close_handle, &next_close}, {"free", free_block, NULL})
