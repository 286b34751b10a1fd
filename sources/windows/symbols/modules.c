#include "sources/symbols/modules.h"
#include "decode/support/array.h"
#include "sources/windows/privilege.h"
#include "sources/windows/wide.h"

#include <psapi.h>
#include <winternl.h>

enum { PATH_LIMIT = 1024, MODULE_LIMIT = 2048, SYSTEM_MODULE_INFORMATION = 11 };

/* RTL_PROCESS_MODULES: a count, and from offset 8 entries of 296 bytes. */
static void list_drivers(struct module_sink sink)
{
    enum { ENTRY_BYTES = 296 };
    ULONG size = 8 + MODULE_LIMIT * ENTRY_BYTES;
    uint8_t *list = array_allocate(size, 1);
    privilege_enable(L"SeDebugPrivilege"); /* from Windows 11 24H2, or every base reads zero */
    NTSTATUS status = NtQuerySystemInformation((SYSTEM_INFORMATION_CLASS)SYSTEM_MODULE_INFORMATION,
                                               list, size, &size);
    for (size_t i = 0; NT_SUCCESS(status) && i < MIN(load_u32(list), MODULE_LIMIT); i++) {
        uint8_t *entry = list + 8 + i * ENTRY_BYTES;
        entry[ENTRY_BYTES - 1] = '\0';
        struct module module = {load_u64(entry + 16), load_u32(entry + 24),
                                .path = (const char *)entry + 40};
        if (module.base)
            sink.take(sink.context, &module);
    }
    free(list);
}

void os_list_modules(uint32_t pid, struct module_sink sink)
{
    if (pid == 0) {
        list_drivers(sink);
        return;
    }
    HANDLE process = privilege_open_process(PROCESS_QUERY_INFORMATION | PROCESS_VM_READ, pid);
    HMODULE handles[MODULE_LIMIT];
    DWORD bytes = 0;
    if (!process)
        return;
    if (!EnumProcessModulesEx(process, handles, sizeof handles, &bytes, LIST_MODULES_ALL))
        bytes = 0;
    for (size_t i = 0; i < MIN(bytes / sizeof(HMODULE), MODULE_LIMIT); i++) {
        MODULEINFO place;
        wchar_t wide[PATH_LIMIT];
        /* The loader's own path says System32 for a 32-bit module that lies in SysWOW64. */
        if (!GetModuleInformation(process, handles[i], &place, sizeof place) ||
            (!GetMappedFileNameW(process, place.lpBaseOfDll, wide, PATH_LIMIT) &&
             !GetModuleFileNameExW(process, handles[i], wide, PATH_LIMIT)))
            continue;
        char *path = wide_to_utf8(wide);
        sink.take(sink.context,
                  &(struct module){(uintptr_t)place.lpBaseOfDll, place.SizeOfImage, .path = path});
        free(path);
    }
    CloseHandle(process);
}
