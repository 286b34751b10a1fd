#include "sources/windows/privilege.h"

void privilege_enable(const wchar_t *name)
{
    TOKEN_PRIVILEGES wanted = {1, {{.Attributes = SE_PRIVILEGE_ENABLED}}};
    HANDLE token;
    if (!OpenProcessToken(GetCurrentProcess(), TOKEN_ADJUST_PRIVILEGES, &token))
        return;
    if (LookupPrivilegeValueW(NULL, name, &wanted.Privileges[0].Luid))
        AdjustTokenPrivileges(token, FALSE, &wanted, 0, NULL, NULL);
    CloseHandle(token);
}

HANDLE privilege_open_process(DWORD rights, uint32_t pid)
{
    HANDLE process = OpenProcess(rights, FALSE, pid);
    if (process || GetLastError() != ERROR_ACCESS_DENIED)
        return process;
    privilege_enable(L"SeDebugPrivilege");
    return OpenProcess(rights, FALSE, pid);
}
