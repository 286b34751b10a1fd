/* Finds and opens the devices of one kind, such as energy meters or batteries. */
#pragma once

#include <uv.h>

/* The paths of those that are present: each ends in a NUL, and an empty one ends the list. The
 * caller frees it. It asks no device. */
wchar_t *interfaces_list(GUID kind);
/* For reading, and shared with everyone. As CreateFile, with its flags. */
HANDLE interfaces_open(const wchar_t *path, DWORD flags);
