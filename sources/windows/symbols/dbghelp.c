/* Names and types from images and their PDBs, through dbghelp. An image with another time stamp
 * than its module's is not used, and the right one is sought along _NT_SYMBOL_PATH. */
#include "decode/support/text.h"
#include "sources/symbols/provider.h"
#include "sources/windows/wide.h"

#include <windows.h>

#include <dbghelp.h>
#include <stdio.h>

enum { PATH_LIMIT = 1024, MEMBER_LIMIT = 8192 };

/* Each file has a dbghelp session to itself, so they can all lie at one address. */
#define LOAD_ADDRESS UINT64_C(0x10000000)
/* As a search path. An empty one may mean the current folder. */
#define NOWHERE L"NUL"

struct dbghelp_file {
    bool has_session; /* its address is the session's handle */
};

/* dbghelp is not safe for two threads, even in different sessions. */
static SRWLOCK dbghelp_lock = SRWLOCK_INIT;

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

static void close_file(void *state)
{
    struct dbghelp_file *file = state;
    AcquireSRWLockExclusive(&dbghelp_lock);
    if (file->has_session)
        SymCleanup(file);
    ReleaseSRWLockExclusive(&dbghelp_lock);
    free(file);
}

static void *open_file(const struct module *module, const struct symbol_files *files,
                       struct fault *problem)
{
    (void)files, (void)problem;
    struct dbghelp_file *file = array_allocate(1, sizeof *file);
    AcquireSRWLockExclusive(&dbghelp_lock);
    file->has_session = start_session(file);
    bool loaded =
        file->has_session && (load_local(file, module) || load_from_search_path(file, module));
    ReleaseSRWLockExclusive(&dbghelp_lock);
    if (loaded)
        return file;
    close_file(file);
    return NULL;
}

static void look_up(void *file, uint64_t offset, struct symbol_name *name)
{
    /* Without a PDB dbghelp offers the nearest export, however far away. */
    enum { EXPORT_REACH_BYTES = 512 };
    SYMBOL_INFOW *found = array_allocate(1, sizeof *found + MAX_SYM_NAME * sizeof(wchar_t));
    found->SizeOfStruct = sizeof *found;
    found->MaxNameLen = MAX_SYM_NAME;
    IMAGEHLP_LINEW64 line = {.SizeOfStruct = sizeof line};
    DWORD64 distance = 0;
    char *function = NULL, *path = NULL;
    AcquireSRWLockExclusive(&dbghelp_lock);
    if (SymFromAddrW(file, LOAD_ADDRESS + offset, &distance, found) &&
        (!(found->Flags & SYMFLAG_EXPORT) || distance < EXPORT_REACH_BYTES))
        function = wide_to_utf8(found->Name);
    if (SymGetLineFromAddrW64(file, LOAD_ADDRESS + offset, &(DWORD){0}, &line) && line.FileName)
        path = wide_to_utf8(line.FileName);
    frames_add(&name->frames, function, path, line.LineNumber);
    free(function);
    free(path);
    ReleaseSRWLockExclusive(&dbghelp_lock);
    free(found);
}

static bool query_type(HANDLE session, ULONG type, IMAGEHLP_SYMBOL_TYPE_INFO what, void *answer)
{
    return SymGetTypeInfo(session, LOAD_ADDRESS, type, what, answer);
}

static bool is_named(HANDLE session, ULONG member, const char *name)
{
    wchar_t *wide = NULL;
    if (!query_type(session, member, TI_GET_SYMNAME, &wide) || !wide)
        return false;
    char *found = wide_to_utf8(wide);
    bool matches = strcmp(found, name) == 0;
    free(found);
    LocalFree(wide);
    return matches;
}

/* A PDB lists the members of unnamed unions as the structure's own, so one level is enough. */
static bool find_offset(HANDLE session, ULONG type, const char *name, uint32_t *bytes)
{
    DWORD count = 0, offset = 0;
    if (!query_type(session, type, TI_GET_CHILDRENCOUNT, &count) || count > MEMBER_LIMIT)
        return false;
    TI_FINDCHILDREN_PARAMS *members = array_allocate(1, sizeof *members + count * sizeof(ULONG));
    const ULONG *ids = members->ChildId;
    members->Count = count;
    if (!query_type(session, type, TI_FINDCHILDREN, members))
        count = 0;
    bool is_found = false;
    for (DWORD i = 0; i < count && !is_found; i++)
        is_found =
            is_named(session, ids[i], name) && query_type(session, ids[i], TI_GET_OFFSET, &offset);
    free(members);
    *bytes = offset;
    return is_found;
}

static bool find_size(HANDLE session, ULONG type, uint32_t *bytes)
{
    ULONG64 size = 0;
    bool is_found =
        query_type(session, type, TI_GET_LENGTH, &size) && size > 0 && size < UINT32_MAX;
    *bytes = (uint32_t)size;
    return is_found;
}

static bool find_member(void *file, const char *type, const char *member, uint32_t *bytes)
{
    SYMBOL_INFO found = {.SizeOfStruct = sizeof found};
    AcquireSRWLockExclusive(&dbghelp_lock);
    bool is_found = SymGetTypeFromName(file, LOAD_ADDRESS, type, &found) &&
                    (member ? find_offset(file, found.TypeIndex, member, bytes)
                            : find_size(file, found.TypeIndex, bytes));
    ReleaseSRWLockExclusive(&dbghelp_lock);
    return is_found;
}

const struct symbol_provider dbghelp_provider = {
    .open = open_file, .look_up = look_up, .find_member = find_member, .close = close_file};
