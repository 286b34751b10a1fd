#include "sources/symbols/stores/system.h"

#include "decode/support/text.h"
#include "sources/symbols/stores/keys.h"

#include <ctype.h>
#include <stdio.h>

/* NULL when the path does not lie in that folder. The rest starts with its backslash. */
static const char *within(const char *path, const char *folder)
{
    size_t length = strlen(folder);
    return _strnicmp(path, folder, length) == 0 && path[length] == '\\' ? path + length : NULL;
}

static bool join(const char *start, const char *rest, char out[PATH_LIMIT_BYTES])
{
    return snprintf(out, PATH_LIMIT_BYTES, "%s%s", start, rest) < PATH_LIMIT_BYTES;
}

static bool find_windows_folder(char out[MAX_PATH])
{
    UINT length = GetSystemWindowsDirectoryA(out, MAX_PATH);
    return length > 2 && length < MAX_PATH;
}

static bool put_on_drive(const char *path, char out[PATH_LIMIT_BYTES])
{
    char windows[MAX_PATH], device[MAX_PATH];
    const char *rest;
    if (text_starts_with(path, "\\??\\") || text_starts_with(path, "\\\\?\\"))
        path += 4;
    if (isalpha((unsigned char)path[0]) && path[1] == ':')
        return (path[2] == '\\' || path[2] == '/') && join("", path, out);
    if (path[0] != '\\' || path[1] == '\\' || !find_windows_folder(windows))
        return false;
    if ((rest = within(path, "\\SystemRoot")))
        return join(windows, rest, out);
    if (!within(path, "\\Device")) { /* an image's load event may leave out the volume */
        windows[2] = '\0';
        return join(windows, path, out);
    }
    DWORD drives = GetLogicalDrives();
    for (char drive[] = "A:"; drives; drive[0]++, drives >>= 1)
        if (drives & 1 && QueryDosDeviceA(drive, device, sizeof device) &&
            (rest = within(path, device)))
            return join(drive, rest, out);
    return false;
}

bool os_find_local_path(const char *path, bool allows_mapped_drive, char out[PATH_LIMIT_BYTES])
{
    return key_is_plain_name(text_base_name(path)) && put_on_drive(path, out) &&
           (allows_mapped_drive || GetDriveTypeA((char[]){out[0], ':', '\\', 0}) != DRIVE_REMOTE);
}

bool os_is_system_path(const char *path)
{
    char windows[MAX_PATH];
    return find_windows_folder(windows) && within(path, windows);
}

/* Making a link takes a privilege here. */
bool os_may_follow(const char *root, const char *path)
{
    (void)root, (void)path;
    return true;
}

bool os_identify_shared_dwarf(const char *path, struct build_identity *shared)
{
    (void)path, (void)shared;
    return false;
}

bool os_find_home(char out[PATH_LIMIT_BYTES])
{
    return uv_os_homedir(out, &(size_t){PATH_LIMIT_BYTES}) == 0;
}

bool os_find_caches(char out[PATH_LIMIT_BYTES])
{
    char home[PATH_LIMIT_BYTES];
    return (uv_os_getenv("LOCALAPPDATA", out, &(size_t){PATH_LIMIT_BYTES}) == 0 && out[0]) ||
           (os_find_home(home) && join(home, "\\AppData\\Local", out));
}
