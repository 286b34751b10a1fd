/* extract_dump_memory DUMP ADDRESS+SIZE...: prints a line of hex for each range, with as much of it
 * as the dump holds. It lets a script compare the reader's memory with another reader's. */
#include "decode/dump/dump.h"
#include "decode/dump/memory.h"
#include "sources/files/io.h"

#include <stdio.h>

static void print_range(struct dump *dump, const char *range)
{
    char *rest;
    uint64_t address = strtoull(range, &rest, 0);
    size_t size = (size_t)strtoull(rest, NULL, 0);
    uint8_t *bytes = array_allocate(size, 1);
    size = dump_read(dump, address, bytes, size);
    for (size_t i = 0; i < size; i++)
        printf("%02x", bytes[i]);
    putchar('\n');
    free(bytes);
}

int main(int count, char **arguments)
{
    uv_file file = count > 2 ? io_open_for_reading(arguments[1]) : -1;
    uv_stat_t status;
    struct dump dump;
    struct fault fault;
    if (file < 0 || io_status(file, &status) != 0) {
        fputs("usage: extract_dump_memory DUMP ADDRESS+SIZE...\n", stderr);
        return 2;
    }
    bool opened = dump_open(&dump, io_view(&file, status.st_size), &fault);
    for (int i = 2; opened && i < count; i++)
        print_range(&dump, arguments[i]);
    if (!opened)
        fprintf(stderr, "%s\n", fault.text);
    dump_close(&dump);
    return opened ? 0 : 1;
}
