/* An elevated program holds its privileges, but each counts only once it has been enabled. */
#include "tests/windows/standin/standin.h"

#include <winternl.h>

enum { SYSTEM_MODULE_INFORMATION_EX = 77 };

#define DRIVER_BASE UINT64_C(0xfffff80000000000)
#define LENGTH_MISMATCH ((NTSTATUS)0xc0000004)

bool has_enabled(const wchar_t *privilege)
{
    PRIVILEGE_SET wanted = {.PrivilegeCount = 1, .Control = PRIVILEGE_SET_ALL_NECESSARY};
    BOOL is_enabled = FALSE;
    HANDLE token;
    if (!OpenProcessToken(GetCurrentProcess(), TOKEN_QUERY, &token))
        return false;
    if (LookupPrivilegeValueW(NULL, privilege, &wanted.Privilege[0].Luid))
        PrivilegeCheck(token, &wanted, &is_enabled);
    CloseHandle(token);
    return is_enabled;
}

/* STANDIN_SERVICE: the process with this id belongs to a service's account. */
static HANDLE WINAPI open_process(DWORD rights, BOOL is_inherited, DWORD pid)
{
    if ((long)pid != setting_number("SERVICE", 0, -1) || has_enabled(L"SeDebugPrivilege"))
        return OpenProcess(rights, is_inherited, pid);
    SetLastError(ERROR_ACCESS_DENIED);
    return NULL;
}

static NTSTATUS(NTAPI *next_query)(int, void *, ULONG, ULONG *);

static IMAGE_NT_HEADERS64 headers_of(const char *path)
{
    IMAGE_DOS_HEADER stub = {0};
    IMAGE_NT_HEADERS64 headers = {0};
    HANDLE file = CreateFileA(path + strlen("\\??\\"), GENERIC_READ, FILE_SHARE_READ, NULL,
                              OPEN_EXISTING, 0, NULL);
    ReadFile(file, &stub, sizeof stub, &(DWORD){0}, NULL);
    SetFilePointer(file, stub.e_lfanew, NULL, FILE_BEGIN);
    if (!ReadFile(file, &headers, sizeof headers, &(DWORD){0}, NULL))
        violation(0, "the driver %s cannot be read", path);
    CloseHandle(file);
    return headers;
}

/* STANDIN_DRIVER: the path of the machine's one driver. As from Windows 11 24H2, its address is
 * told only to a debugger. */
static NTSTATUS NTAPI query(int kind, uint8_t *out, ULONG size, ULONG *used)
{
    const char *path = setting("DRIVER");
    if (kind != SYSTEM_MODULE_INFORMATION_EX || !path)
        return next_query(kind, out, size, used);
    IMAGE_NT_HEADERS64 headers = headers_of(path);
    struct {
        uint16_t next_offset;
        uint64_t section, mapped_base, base;
        uint32_t size, flags;
        uint16_t indices[4];
        char path[256];
        uint32_t checksum, timestamp;
        uint64_t default_base;
        uint16_t end;
    } list = {.next_offset = offsetof(__typeof__(list), end),
              .base = has_enabled(L"SeDebugPrivilege") ? DRIVER_BASE : 0,
              .size = headers.OptionalHeader.SizeOfImage,
              .checksum = headers.OptionalHeader.CheckSum,
              .timestamp = headers.FileHeader.TimeDateStamp};
    *used = sizeof list;
    if (size < *used)
        return LENGTH_MISMATCH;
    lstrcpynA(list.path, path, sizeof list.path);
    memcpy(out, &list, sizeof list);
    return 0;
}

HOOKS({"OpenProcess", open_process, NULL}, {"NtQuerySystemInformation", query, &next_query})
