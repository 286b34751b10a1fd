/* Names from images and their PDBs, through dbghelp. */
#include "sources/symbols/symbol_files.h"
#include "decode/support/text.h"
#include "sources/windows/dbghelp_session.h"
#include "sources/windows/privilege.h"
#include "sources/windows/wide.h"

#include <dbghelp.h>
#include <psapi.h>
#include <stdio.h>
#include <winternl.h>

enum { PATH_LIMIT = 1024, MODULE_LIMIT = 2048, SYSTEM_MODULE_INFORMATION = 11 };

/* As a search path. An empty one may mean the current folder. */
#define NOWHERE L"NUL"

struct symbol_file {
    bool has_session; /* its address is the session's handle */
};

SRWLOCK dbghelp_lock = SRWLOCK_INIT;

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

static const char *after_prefix(const char *path, const char *prefix)
{
    return _strnicmp(path, prefix, strlen(prefix)) == 0 ? path + strlen(prefix) : NULL;
}

/* The path with a drive letter. A trace may name any path, and opening one on another host would
 * send it the user's credentials, so all others are refused. */
static bool local_path(const char *path, char out[PATH_LIMIT])
{
    path += strncmp(path, "\\??\\", 4) == 0 ? 4 : 0;
    if (path[0] && path[1] == ':' && path[0] != '\\' && path[0] != '/')
        return snprintf(out, PATH_LIMIT, "%s", path) < PATH_LIMIT;
    char windows[MAX_PATH] = "", folder[MAX_PATH];
    const char *rest = after_prefix(path, "\\SystemRoot\\");
    if (!GetSystemWindowsDirectoryA(windows, sizeof windows) || !windows[0])
        return false;
    if (rest)
        return snprintf(out, PATH_LIMIT, "%s\\%s", windows, rest) < PATH_LIMIT;
    for (char drive[] = "A:"; drive[0] <= 'Z'; drive[0]++) {
        rest = QueryDosDeviceA(drive, folder, sizeof folder) ? after_prefix(path, folder) : NULL;
        if (rest && rest[0] == '\\')
            return snprintf(out, PATH_LIMIT, "%s%s", drive, rest) < PATH_LIMIT;
    }
    /* An image's load event may leave out the volume. */
    return path[0] == '\\' && snprintf(out, PATH_LIMIT, "%.2s%s", windows, path) < PATH_LIMIT;
}

static bool load(HANDLE session, const wchar_t *path, const struct module *module)
{
    if (GetFileAttributesW(path) == INVALID_FILE_ATTRIBUTES ||
        !SymLoadModuleExW(session, NULL, path, NULL, LOAD_ADDRESS, 0, NULL, 0))
        return false;
    IMAGEHLP_MODULEW64 loaded = {.SizeOfStruct = sizeof loaded};
    if (!module->identity.timestamp || (SymGetModuleInfoW64(session, LOAD_ADDRESS, &loaded) &&
                                        loaded.TimeDateStamp == module->identity.timestamp))
        return true;
    SymUnloadModule64(session, LOAD_ADDRESS);
    return false;
}

static bool load_local(HANDLE session, const struct module *module)
{
    char path[PATH_LIMIT];
    if (!local_path(module->path, path))
        return false;
    /* dbghelp looks beside the image by itself, after the search path. */
    wchar_t *wide = wide_from_utf8(path, strlen(path), NULL);
    bool loaded = load(session, wide, module);
    free(wide);
    return loaded;
}

/* A symbol server files images under their name, stamp and size. */
static bool load_from_search_path(HANDLE session, const struct module *module)
{
    const char *name = text_base_name(module->path);
    wchar_t found[PATH_LIMIT], *wide = wide_from_utf8(name, strlen(name), NULL);
    DWORD stamp = module->identity.timestamp;
    /* MinGW declares the wide result as narrow, hence the cast. */
    bool loaded = stamp &&
                  SymFindFileInPathW(session, NULL, wide, &stamp, (DWORD)module->size, 0,
                                     SSRVOPT_DWORDPTR, (void *)found, NULL, NULL) &&
                  load(session, found, module);
    free(wide);
    return loaded;
}

static const wchar_t *variable(const wchar_t *name)
{
    const wchar_t *value = _wgetenv(name);
    return value ? value : L"";
}

/* Left to itself, dbghelp would also search the current folder and all below it, for each module.
 * An elevated console starts in System32. */
static bool start_session(HANDLE session)
{
    const wchar_t *first = variable(L"_NT_SYMBOL_PATH"),
                  *second = variable(L"_NT_ALTERNATE_SYMBOL_PATH");
    size_t size = wcslen(first) + wcslen(second) + 2;
    wchar_t *search_path = array_allocate(size, sizeof *search_path);
    swprintf(search_path, size, first[0] && second[0] ? L"%ls;%ls" : L"%ls%ls", first, second);
    /* The path that an image gives for its PDB may lie on another host. */
    SymSetOptions(SYMOPT_UNDNAME | SYMOPT_LOAD_LINES | SYMOPT_FAIL_CRITICAL_ERRORS |
                  SYMOPT_NO_PROMPTS | SYMOPT_IGNORE_CVREC);
    bool has_started = SymInitializeW(session, search_path[0] ? search_path : NOWHERE, FALSE);
    free(search_path);
    return has_started;
}

struct symbol_file *symbol_file_open(const struct module *module)
{
    struct symbol_file *file = array_allocate(1, sizeof *file);
    AcquireSRWLockExclusive(&dbghelp_lock);
    file->has_session = start_session(file);
    bool loaded =
        file->has_session && (load_local(file, module) || load_from_search_path(file, module));
    ReleaseSRWLockExclusive(&dbghelp_lock);
    if (loaded)
        return file;
    symbol_file_close(file);
    return NULL;
}

static void copy_narrow(char *out, size_t size, const wchar_t *wide, bool only_base_name)
{
    char *text = wide_to_utf8(wide);
    text_copy(out, size, only_base_name ? text_base_name(text) : text);
    free(text);
}

void symbol_file_look_up(struct symbol_file *file, uint64_t offset, struct symbol_name *name)
{
    /* Without a PDB dbghelp offers the nearest export, however far away. */
    enum { EXPORT_REACH_BYTES = 512 };
    SYMBOL_INFOW *found = array_allocate(1, sizeof *found + MAX_SYM_NAME * sizeof(wchar_t));
    found->SizeOfStruct = sizeof *found;
    found->MaxNameLen = MAX_SYM_NAME;
    IMAGEHLP_LINEW64 line = {.SizeOfStruct = sizeof line};
    DWORD64 distance = 0;
    AcquireSRWLockExclusive(&dbghelp_lock);
    if (SymFromAddrW(file, LOAD_ADDRESS + offset, &distance, found) &&
        (!(found->Flags & SYMFLAG_EXPORT) || distance < EXPORT_REACH_BYTES))
        copy_narrow(name->function, sizeof name->function, found->Name, false);
    if (SymGetLineFromAddrW64(file, LOAD_ADDRESS + offset, &(DWORD){0}, &line) && line.FileName) {
        copy_narrow(name->file, sizeof name->file, line.FileName, true);
        name->line = line.LineNumber;
    }
    ReleaseSRWLockExclusive(&dbghelp_lock);
    free(found);
}

void symbol_file_close(struct symbol_file *file)
{
    AcquireSRWLockExclusive(&dbghelp_lock);
    if (file->has_session)
        SymCleanup(file);
    ReleaseSRWLockExclusive(&dbghelp_lock);
    free(file);
}
