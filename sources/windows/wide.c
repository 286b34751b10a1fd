#include "sources/windows/wide.h"

#include "decode/support/array.h"

wchar_t *wide_from_utf8(const char *text, size_t size, int *length)
{
    int bytes = (int)MIN(size, INT_MAX);
    wchar_t *wide = array_allocate((size_t)bytes + 1, sizeof *wide);
    int written = MultiByteToWideChar(CP_UTF8, 0, text, bytes, wide, bytes);
    if (length)
        *length = written;
    return wide;
}

char *wide_to_utf8(const wchar_t *text)
{
    int size = WideCharToMultiByte(CP_UTF8, 0, text, -1, NULL, 0, NULL, NULL);
    char *narrow = array_allocate((size_t)size + 1, 1);
    WideCharToMultiByte(CP_UTF8, 0, text, -1, narrow, size, NULL, NULL);
    return narrow;
}
