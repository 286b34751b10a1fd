/* An elevated process holds its privileges, but Windows counts only those that it has enabled. */
#pragma once

#include <uv.h>

/* Such as L"SeDebugPrivilege". Without it nothing happens, and the call that needs it will fail. */
void privilege_enable(const wchar_t *name);
/* OpenProcess, which then also reaches services and other users' processes. */
HANDLE privilege_open_process(DWORD rights, uint32_t pid);
