#include "decode/unit.h"

#include "decode/support/text.h"

#include <string.h>

const struct unit_row unit_table[UNIT_COUNT] = {
    [UNIT_PLAIN] = {"", "", "", "", 1, 10},
    [UNIT_PER_S] = {"per_s", "/s", "/s", "per_second", 1, 20},
    [UNIT_PERCENT] = {"percent", "%", "%", "ratio", 0.01, 1},
    [UNIT_NS] = {"ns", "ns", " ns", "seconds", 1e-9, 500e3},
    [UNIT_US] = {"us", "us", " µs", "seconds", 1e-6, 500},
    [UNIT_BYTES] = {"bytes", "B", " B", "bytes", 1, 16 * 1048576.0},
    [UNIT_BYTES_PER_S] = {"bytes_per_s", "B/s", " B/s", "bytes_per_second", 1, 10240},
    [UNIT_MHZ] = {"mhz", "MHz", " MHz", "hertz", 1e6, 100},
    [UNIT_WATTS] = {"watts", "W", " W", "watts", 1, 0.1},
};

void unit_append_key(char *name, size_t size, const char *key)
{
    size_t start = strlen(name) - MIN(strlen(key), strlen(name));
    bool has_key = strcmp(name + start, key) == 0 && (start == 0 || name[start - 1] == '_');
    if (key[0] && !has_key)
        text_append(name, size, "_%s", key);
}
