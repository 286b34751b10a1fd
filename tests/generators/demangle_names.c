/* Demangles each line of standard input, as c++filt does. */
#include "decode/image/demangle.h"
#include "decode/support/bytes.h"

#include <stdio.h>

int main(void)
{
    struct bytes line = {0};
    for (int byte; (byte = getchar()) != EOF;) {
        bytes_put_u8(&line, byte == '\n' ? 0 : (uint8_t)byte);
        if (byte != '\n')
            continue;
        char *readable = demangle((const char *)line.items);
        puts(readable ? readable : (const char *)line.items);
        free(readable);
        line.count = 0;
    }
    ARRAY_FREE(&line);
    return 0;
}
