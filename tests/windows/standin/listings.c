/* The machine's list of sessions, kept in files so that a session outlives its process. */
#include "tests/windows/standin/session.h"

#include <stdio.h>

static bool read_listing(TRACEHANDLE handle, struct listing *listing)
{
    char text[NAME_LIMIT + 64], *rest = text + 2 * sizeof(GUID);
    if (!read_text(path_in_folder("session-%u", (unsigned)handle).text, text, sizeof text))
        return false;
    *listing = (struct listing){.handle = handle};
    for (size_t i = 0; i < sizeof(GUID); i++)
        ((uint8_t *)&listing->guid)[i] =
            (uint8_t)strtoul((char[]){text[2 * i], text[2 * i + 1], '\0'}, NULL, 16);
    listing->mode = strtoul(rest, &rest, 0);
    listing->pid = strtoul(rest, &rest, 0);
    snprintf(listing->name, sizeof listing->name, "%s", rest + 1);
    return true;
}

size_t list_sessions(struct listing listings[SESSION_LIMIT])
{
    WIN32_FIND_DATAA file;
    size_t count = 0;
    HANDLE search = FindFirstFileA(path_in_folder("session-*").text, &file);
    if (search == INVALID_HANDLE_VALUE)
        return 0;
    do
        count += read_listing(strtoul(strchr(file.cFileName, '-') + 1, NULL, 10), &listings[count]);
    while (count < SESSION_LIMIT && FindNextFileA(search, &file));
    FindClose(search);
    return count;
}

bool find_listing(const wchar_t *name, TRACEHANDLE handle, struct listing *found)
{
    static struct listing listings[SESSION_LIMIT];
    char narrow[NAME_LIMIT + 1];
    if (!name)
        return read_listing(handle, found);
    snprintf(narrow, sizeof narrow, "%ls", name);
    for (size_t i = list_sessions(listings); i-- > 0;) {
        *found = listings[i];
        if (_stricmp(found->name, narrow) == 0)
            return true;
    }
    return false;
}

bool add_listing(struct listing *listing)
{
    struct bytes text = {0};
    for (size_t i = 0; i < sizeof(GUID); i++)
        bytes_printf(&text, "%02x", ((const uint8_t *)&listing->guid)[i]);
    bytes_printf(&text, " 0x%lx %lu %s", listing->mode, listing->pid, listing->name);
    unsigned handle = 1;
    while (handle <= SESSION_LIMIT &&
           !create_text(path_in_folder("session-%u", handle).text, (const char *)text.items))
        handle++;
    ARRAY_FREE(&text);
    listing->handle = handle;
    return handle <= SESSION_LIMIT;
}

void remove_listing(const struct listing *listing)
{
    DeleteFileA(path_in_folder("session-%u", (unsigned)listing->handle).text);
}
