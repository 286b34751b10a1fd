#include "sources/symbols/modules.h"
#include "decode/image/image.h"
#include "decode/support/array.h"
#include "sources/windows/privilege.h"
#include "sources/windows/wide.h"

#include <psapi.h>
#include <winternl.h>

enum { PATH_LIMIT = 1024, MODULE_LIMIT = 2048, SYSTEM_MODULE_INFORMATION_EX = 77 };

/* A chain of RTL_PROCESS_MODULE_INFORMATION_EX, as phnt's ntldr.h has it. An entry starts with the
 * distance to the next, and a distance of zero stands alone at the end. */
static void list_drivers(struct module_sink sink)
{
    enum { BASE_AT = 24, SIZE_AT = 32, PATH_AT = 48, CHECKSUM_AT = 304, TIMESTAMP_AT = 308 };
    enum { ENTRY_BYTES = 320, LIST_BYTES = MODULE_LIMIT * ENTRY_BYTES };
    uint8_t *list = array_allocate(LIST_BYTES, 1);
    privilege_enable(L"SeDebugPrivilege"); /* from Windows 11 24H2, or every base reads zero */
    NTSTATUS status = NtQuerySystemInformation(
        (SYSTEM_INFORMATION_CLASS)SYSTEM_MODULE_INFORMATION_EX, list, LIST_BYTES, &(ULONG){0});
    for (size_t at = 0; NT_SUCCESS(status) && at + ENTRY_BYTES <= LIST_BYTES && load_u16(list + at);
         at += load_u16(list + at)) {
        uint8_t *entry = list + at;
        entry[CHECKSUM_AT - 1] = '\0';
        struct module module = {load_u64(entry + BASE_AT), load_u32(entry + SIZE_AT),
                                .path = (const char *)entry + PATH_AT,
                                .identity.checksum = load_u32(entry + CHECKSUM_AT),
                                .identity.timestamp = load_u32(entry + TIMESTAMP_AT)};
        if (module.base)
            sink.take(sink.context, &module);
    }
    free(list);
}

struct mapped_module_view {
    HANDLE process;
    const MODULEINFO *place;
};

/* By pages, since one that cannot be read fails the whole call. */
static size_t read_loaded(void *context, uint64_t offset, void *out, size_t size)
{
    const struct mapped_module_view *image = context;
    size_t done = 0;
    while (done < size && offset + done < image->place->SizeOfImage) {
        size_t part = MIN(size - done, CODE_PAGE_BYTES - (offset + done) % CODE_PAGE_BYTES);
        if (!ReadProcessMemory(image->process,
                               (const char *)image->place->lpBaseOfDll + offset + done,
                               (char *)out + done, part, NULL))
            break;
        done += part;
    }
    return done;
}

/* From its memory, because the file at its path may by now be another. */
static struct build_identity identity_of(HANDLE process, const MODULEINFO *place)
{
    struct image image;
    struct file_view memory = {read_loaded, &(struct mapped_module_view){process, place},
                               place->SizeOfImage};
    image_open(&image, memory, true, &(struct fault){0});
    struct build_identity identity = image.identity;
    image_close(&image);
    return identity;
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
                  &(struct module){(uintptr_t)place.lpBaseOfDll, place.SizeOfImage, .path = path,
                                   .identity = identity_of(process, &place)});
        free(path);
    }
    CloseHandle(process);
}
