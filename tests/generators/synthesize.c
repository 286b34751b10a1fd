/* synthesize SCENARIO OUT.etl: writes a synthetic trace. A SCENARIO of - is standard input. */
#include "tests/support/scenario.h"

#include <stdio.h>
#include <string.h>

int main(int count, char **arguments)
{
    if (count != 3) {
        fputs("usage: synthesize SCENARIO OUT.etl\n", stderr);
        return 2;
    }
    FILE *in = strcmp(arguments[1], "-") == 0 ? stdin : fopen(arguments[1], "r");
    FILE *out = in ? fopen(arguments[2], "wb") : NULL;
    if (!out) {
        perror(arguments[in ? 2 : 1]);
        return 1;
    }
    struct bytes text = {0};
    for (int byte; (byte = fgetc(in)) != EOF;)
        bytes_put_u8(&text, (uint8_t)byte);
    bytes_put_u8(&text, 0);
    struct bytes file = synthesize((const char *)text.items);
    bool written = fwrite(file.items, 1, file.count, out) == file.count;
    ARRAY_FREE(&text);
    ARRAY_FREE(&file);
    return fclose(out) == 0 && written ? 0 : 1;
}
