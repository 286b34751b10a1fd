#include "tests/support/check.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void check_contains(const char *text, const char *part, bool wanted, const char *file, int line)
{
    if ((text && strstr(text, part)) == wanted)
        return;
    fprintf(stderr, "expected %s \"%s\" in:\n%s\n", wanted ? "to find" : "no", part,
            text ? text : "(nothing)");
    _fail(file, line);
}

static FILE *open_test_file(const char *name, const char *mode)
{
    char path[1024];
    snprintf(path, sizeof path, "%s/%s", TESTS_FOLDER, name);
    FILE *file = fopen(path, mode);
    if (!file) {
        fprintf(stderr, "cannot open %s\n", path);
        abort();
    }
    return file;
}

struct bytes read_test_file(const char *name)
{
    struct bytes contents = {0};
    FILE *file = open_test_file(name, "rb");
    for (int byte; (byte = fgetc(file)) != EOF;)
        bytes_put_u8(&contents, (uint8_t)byte);
    fclose(file);
    bytes_printf(&contents, "%s", "");
    return contents;
}

void check_matches_file(const char *text, const char *name, const char *file, int line)
{
    char path[256];
    snprintf(path, sizeof path, "expected/%s", name);
    if (getenv("UPDATE_EXPECTED")) {
        FILE *update = open_test_file(path, "wb");
        fputs(text, update);
        fclose(update);
    }
    struct bytes expected = read_test_file(path);
    bool same = strcmp(text, (const char *)expected.items) == 0;
    if (!same)
        fprintf(stderr, "%s holds:\n%s\nbut this came:\n%s\n", path, expected.items, text);
    ARRAY_FREE(&expected);
    if (!same)
        _fail(file, line);
}

void put_hex(struct bytes *out, const char *hex)
{
    for (hex += strspn(hex, " "); *hex; hex += 2 + strspn(hex + 2, " ")) {
        char pair[3] = {hex[0], hex[1], '\0'}, *end;
        bytes_put_u8(out, (uint8_t)strtoul(pair, &end, 16));
        assert_ptr_equal(end, pair + 2);
    }
}

uint64_t random_below(uint64_t *seed, uint64_t limit)
{
    uint64_t mixed = *seed += UINT64_C(0x9e3779b97f4a7c15);
    mixed = (mixed ^ mixed >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    mixed = (mixed ^ mixed >> 27) * UINT64_C(0x94d049bb133111eb);
    return (mixed ^ mixed >> 31) % limit;
}
