#include "decode/support/text.h"

#include "decode/support/array.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static bool is_surrogate(uint32_t code)
{
    return code >= 0xd800 && code <= 0xdfff;
}

uint32_t text_next_code(const char **text)
{
    static const uint32_t smallest[] = {0, 0x80, 0x800, 0x10000};
    const uint8_t *at = (const uint8_t *)*text;
    if (at[0] == 0)
        return 0;
    ++*text;
    if (at[0] < 0x80)
        return at[0];
    if (at[0] < 0xc0 || at[0] >= 0xf8)
        return REPLACEMENT_CHARACTER;

    unsigned more = at[0] >= 0xf0 ? 3 : at[0] >= 0xe0 ? 2 : 1;
    uint32_t code = at[0] & (0x3fu >> more);
    for (unsigned i = 1; i <= more; i++) {
        if ((at[i] & 0xc0) != 0x80)
            return REPLACEMENT_CHARACTER;
        code = code << 6 | (at[i] & 0x3fu);
    }
    if (code < smallest[more] || code > 0x10ffff || is_surrogate(code))
        return REPLACEMENT_CHARACTER;
    *text += more;
    return code;
}

size_t text_encode_code(uint32_t code, char out[4])
{
    static const uint8_t lead[] = {0, 0xc0, 0xe0, 0xf0};
    unsigned more = code >= 0x10000 ? 3 : code >= 0x800 ? 2 : code >= 0x80 ? 1 : 0;
    for (unsigned i = more; i > 0; i--, code >>= 6)
        out[i] = (char)(0x80 | (code & 0x3f));
    out[0] = (char)(lead[more] | code);
    return more + 1;
}

bool text_is_harmless(uint32_t code)
{
    return code >= 0x20 && !(code >= 0x7f && code < 0xa0) && code != 0x61c &&
           !(code >= 0x200b && code <= 0x200f) && !(code >= 0x2028 && code <= 0x202e) &&
           !(code >= 0x2060 && code <= 0x206f) && code != 0xfeff;
}

void text_copy(char *out, size_t size, const char *text)
{
    size_t length = strlen(text);
    if (length >= size)
        for (length = size - 1; length > 0 && (text[length] & 0xc0) == 0x80;)
            length--;
    memmove(out, text, length);
    out[length] = '\0';
}

void text_append(char *out, size_t size, const char *format, ...)
{
    size_t used = strlen(out);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(out + used, size - used, format, arguments);
    va_end(arguments);
}

void text_read_utf16(struct reader *reader, char *out, size_t size)
{
    struct reader rest = *reader; /* a copy, which a store to `out` cannot change */
    size_t used = 0;
    for (; rest.left >= 8 && used + 8 < size; used += 4, read_skip(&rest, 8)) {
        const uint64_t ones = UINT64_C(0x0001000100010001), units = load_u64(rest.next);
        if ((units | (units - ones)) & 0xff80 * ones) /* not four ASCII letters */
            break;
        for (size_t i = 0; i < 4; i++)
            out[used + i] = (char)(units >> 16 * i);
    }
    while (rest.left >= 2) {
        uint32_t code = read_u16(&rest);
        if (code == 0)
            break;
        if (code < 0x80 && used + 4 < size) {
            out[used++] = (char)code;
            continue;
        }
        if (code >> 10 == 0x36 && rest.left >= 2 && load_u16(rest.next) >> 10 == 0x37)
            code = 0x10000 + ((code & 0x3ff) << 10) + (read_u16(&rest) & 0x3ffu);
        if (used + 4 < size)
            used += text_encode_code(is_surrogate(code) ? REPLACEMENT_CHARACTER : code, out + used);
    }
    out[used] = '\0';
    *reader = rest;
}

void text_read_string(struct reader *reader, char *out, size_t size)
{
    size_t used = 0;
    while (reader->left > 0) {
        uint8_t byte = read_u8(reader);
        if (byte == 0)
            break;
        if (used + 1 < size)
            out[used++] = (char)byte;
    }
    out[used] = '\0';
}

const char *text_base_name(const char *path)
{
    const char *name = path + strlen(path);
    while (name > path && name[-1] != '/' && name[-1] != '\\')
        name--;
    return name;
}

bool text_starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

char *text_duplicate(const char *text)
{
    return text ? array_duplicate(text, strlen(text) + 1) : NULL;
}

static int lower(char letter)
{
    return letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter;
}

int text_compare_ignoring_case(const char *a, const char *b)
{
    for (; *a && lower(*a) == lower(*b); a++)
        b++;
    return ORDER((uint8_t)lower(*a), (uint8_t)lower(*b));
}

bool text_equal_ignoring_case(const char *a, const char *b)
{
    return text_compare_ignoring_case(a, b) == 0;
}

bool text_contains_ignoring_case(const char *text, const char *part)
{
    for (;; text++) {
        size_t same = 0;
        while (part[same] && lower(text[same]) == lower(part[same]))
            same++;
        if (!part[same] || !*text)
            return !part[same];
    }
}

bool text_is_among(const char *text, const char *const *list)
{
    while (*list && !text_equal_ignoring_case(text, *list))
        list++;
    return *list != NULL;
}
