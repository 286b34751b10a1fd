/* Between UTF-8 and Windows's UTF-16. The caller frees each result. */
#pragma once

#include <uv.h>

wchar_t *wide_from_utf8(const char *text, size_t size, int *length);
char *wide_to_utf8(const wchar_t *text);
