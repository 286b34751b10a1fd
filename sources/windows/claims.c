/* A claim is an empty file in the temporary folder, named for the process and held open. One that
 * nobody holds is an orphan's. */
#include "sources/windows/claims.h"

#include "sources/windows/privilege.h"

#include <wchar.h>

enum { PATH_LIMIT = 2 * MAX_PATH + 2 };

static void in_temporary_folder(const wchar_t *name, wchar_t path[PATH_LIMIT])
{
    DWORD length = GetTempPathW(MAX_PATH + 1, path);
    wcscpy(path + (length <= MAX_PATH ? length : 0), name);
}

/* Process ids are used again, so its start is a part of the name. */
static void name_claim(const struct claim_kind *kind, HANDLE process, wchar_t name[MAX_PATH])
{
    FILETIME created = {0}, unused;
    GetProcessTimes(process, &created, &unused, &unused, &unused);
    swprintf(name, MAX_PATH, L"waketop-%ls-%lu-%08lx%08lx", kind->name, GetProcessId(process),
             created.dwHighDateTime, created.dwLowDateTime);
}

static HANDLE open_claim(const wchar_t *name, DWORD disposition)
{
    wchar_t path[PATH_LIMIT];
    in_temporary_folder(name, path);
    return CreateFileW(path, GENERIC_READ | DELETE, 0, NULL, disposition,
                       FILE_FLAG_OPEN_REPARSE_POINT, NULL);
}

HANDLE claim_take(const struct claim_kind *kind, HANDLE process, bool *is_inherited)
{
    wchar_t name[MAX_PATH];
    name_claim(kind, process, name);
    HANDLE claim = open_claim(name, OPEN_ALWAYS);
    DWORD error = GetLastError();
    *is_inherited = claim != INVALID_HANDLE_VALUE && error == ERROR_ALREADY_EXISTS;
    return claim == INVALID_HANDLE_VALUE && error == ERROR_SHARING_VIOLATION ? NULL : claim;
}

void claim_drop(HANDLE claim, bool is_undone)
{
    if (!claim || claim == INVALID_HANDLE_VALUE)
        return;
    if (is_undone)
        SetFileInformationByHandle(claim, FileDispositionInfo, &(FILE_DISPOSITION_INFO){TRUE},
                                   sizeof(FILE_DISPOSITION_INFO));
    CloseHandle(claim);
}

static bool undo_orphan(const struct claim_kind *kind, const wchar_t *name, DWORD pid)
{
    wchar_t present[MAX_PATH];
    HANDLE process = privilege_open_process(kind->rights | PROCESS_QUERY_LIMITED_INFORMATION, pid);
    if (!process)
        return GetLastError() == ERROR_INVALID_PARAMETER; /* there is no such process */
    name_claim(kind, process, present);
    bool is_undone = wcscmp(name, present) != 0 || kind->undo(process);
    CloseHandle(process);
    return is_undone;
}

void claims_clear_orphans(const struct claim_kind *kind)
{
    wchar_t name[MAX_PATH], pattern[PATH_LIMIT];
    WIN32_FIND_DATAW found;
    int pid_at = swprintf(name, MAX_PATH, L"waketop-%ls-*", kind->name) - 1;
    in_temporary_folder(name, pattern);
    HANDLE search = FindFirstFileW(pattern, &found);
    if (search == INVALID_HANDLE_VALUE)
        return;
    do {
        HANDLE claim = open_claim(found.cFileName, OPEN_EXISTING);
        if (claim != INVALID_HANDLE_VALUE)
            claim_drop(claim, undo_orphan(kind, found.cFileName,
                                          wcstoul(found.cFileName + pid_at, NULL, 10)));
    } while (FindNextFileW(search, &found));
    FindClose(search);
}
