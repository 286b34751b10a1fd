#include "decode/support/bytes.h"

#include <stdarg.h>
#include <stdio.h>

uint8_t *bytes_put_space(struct bytes *bytes, size_t size)
{
    ARRAY_RESERVE(bytes, bytes->count + size + 1);
    bytes->count += size;
    return bytes->items + bytes->count - size;
}

void bytes_put(struct bytes *bytes, const void *data, size_t size)
{
    if (size > 0)
        memcpy(bytes_put_space(bytes, size), data, size);
}

void bytes_put_integer(struct bytes *bytes, uint64_t value, size_t size)
{
    for (size_t i = 0; i < size; i++, value >>= 8)
        bytes_put_u8(bytes, (uint8_t)value);
}

void bytes_put_part(struct bytes *bytes, const struct bytes *part)
{
    bytes_put_varint(bytes, part->count);
    bytes_put(bytes, part->items, part->count);
}

void bytes_printf(struct bytes *bytes, const char *format, ...)
{
    va_list arguments, again;
    va_start(arguments, format);
    va_copy(again, arguments);
    int length = vsnprintf(NULL, 0, format, arguments);
    size_t size = (size_t)MAX(length, 0);
    vsnprintf((char *)bytes_put_space(bytes, size), size + 1, format, again);
    va_end(again);
    va_end(arguments);
}
