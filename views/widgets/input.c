#include "views/widgets/input.h"

#include "decode/support/text.h"

bool input_edit_text(char *text, size_t size, uint32_t key)
{
    size_t length = strlen(text);
    char encoded[5] = "";
    if (key == KEY_CODE_BACKSPACE) {
        while (length > 0 && ((uint8_t)text[--length] & 0xc0) == 0x80)
            continue;
        text[length] = '\0';
        return true;
    }
    if (key >= KEY_CODE_LEFT || !text_is_harmless(key))
        return false;
    if (length + text_encode_code(key, encoded) < size)
        text_append(text, size, "%s", encoded);
    return true;
}
