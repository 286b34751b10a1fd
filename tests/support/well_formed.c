#include "tests/support/well_formed.h"

#include "decode/support/array.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

bool well_formed_text(const char *text, size_t length)
{
    for (size_t i = 0; i < length; i++)
        if ((unsigned char)text[i] < ' ' && text[i] != '\n')
            return false;
    return true;
}

static int compare_series(const void *one, const void *other)
{
    return strcmp(*(char *const *)one, *(char *const *)other);
}

bool well_formed_metrics(const char *text)
{
    char *copy = array_duplicate(text, strlen(text) + 1);
    ARRAY(char *) series = {0};
    bool is_sound = true;
    for (char *line = copy, *end; (end = strchr(line, '\n')); line = end + 1) {
        *end = '\0';
        char *space = strrchr(line, ' ');
        is_sound &= space && (line[0] == '#' || isfinite(strtod(space, NULL)));
        if (!space || line[0] == '#')
            continue;
        *space = '\0';
        *ARRAY_PUSH(&series) = line;
    }
    ARRAY_SORT(&series, compare_series);
    for (size_t i = 1; i < series.count; i++)
        is_sound &= strcmp(series.items[i - 1], series.items[i]) != 0;
    ARRAY_FREE(&series);
    free(copy);
    return is_sound;
}
