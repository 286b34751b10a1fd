/* synthesize_power OUT: writes a recording of a laptop whose package is kept awake. */
#include "tests/support/power_story.h"

#include <stdio.h>

int main(int count, char **arguments)
{
    if (count != 2) {
        fputs("usage: synthesize_power OUT.wtr\n", stderr);
        return 2;
    }
    FILE *out = fopen(arguments[1], "wb");
    if (!out) {
        perror(arguments[1]);
        return 1;
    }
    struct bytes file = power_story_record(
        (struct power_story){.held_packages = 1, .sleeps = true, .is_throttled = true});
    bool written = fwrite(file.items, 1, file.count, out) == file.count;
    ARRAY_FREE(&file);
    return fclose(out) == 0 && written ? 0 : 1;
}
