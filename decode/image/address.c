#include "decode/image/address.h"

#include "decode/support/text.h"

#include <inttypes.h>

void address_format(char *text, size_t size, const char *name, uint64_t offset)
{
    text_copy(text, size - ADDRESS_OFFSET_BYTES, name);
    text_append(text, size, "%s0x%" PRIx64, text[0] ? "+" : "", offset);
}
