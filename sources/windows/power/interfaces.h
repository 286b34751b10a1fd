/* Finds and opens the devices of one kind, such as energy meters or batteries. */
#pragma once

#include <stdbool.h>
#include <uv.h>

/* The paths of those that are present: each ends in a NUL, and an empty one ends the list. The
 * caller frees it. It asks no device. */
wchar_t *interfaces_list(GUID kind);
/* For reading, and shared with everyone. As CreateFile, with its flags. */
HANDLE interfaces_open(const wchar_t *path, DWORD flags);
/* Whether a request failed because the device has been removed. Drivers differ in the error. */
bool interfaces_says_gone(DWORD error);
