#include "sources/linux/heap/environment.h"

#include "decode/support/bytes.h"
#include "decode/support/text.h"
#include "sources/linux/heap/preload/shared.h"

#include <stdio.h>
#include <unistd.h>
#include <uv.h>

/* Beside the program in a build, and under lib/ once installed. */
bool environment_find_library(char path[PATH_MAX], struct fault *fault)
{
    static const char *const places[] = {PRELOAD_LIBRARY, "../lib/waketop/" PRELOAD_LIBRARY};
    char folder[PATH_MAX] = "", candidate[2 * PATH_MAX];
    uv_exepath(folder, &(size_t){sizeof folder});
    folder[text_base_name(folder) - folder] = '\0';
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        snprintf(candidate, sizeof candidate, "%s%s", folder, places[i]);
        if (realpath(candidate, path))
            return !strchr(path, ':') ||
                   fault_set(fault, "the loader cannot preload %s: its path has a colon.", path);
    }
    return fault_set(
        fault, PRELOAD_LIBRARY " is neither in %s nor in ../lib/waketop. Install waketop again.",
        folder);
}

static bool sets(const char *entry, const char *name)
{
    return strncmp(entry, name, strlen(name)) == 0 && entry[strlen(name)] == '=';
}

static void put_setting(struct bytes *text, const char *name, const char *first, const char *second)
{
    bytes_printf(text, "%s=%s%s%s%c", name, first, first[0] && second[0] ? ":" : "", second, 0);
}

static const char *value_of(const char *name)
{
    const char *value = getenv(name);
    return value ? value : "";
}

/* Ours comes first, so that it stands in front of any allocator that the user preloads. A space
 * would split LD_PRELOAD, so a folder with one goes at the end of the search path instead. */
char **environment_with_preload(const char *library_path, const char *setting)
{
    char library[PATH_MAX];
    struct bytes text = {0};
    size_t count = 0;
    text_copy(library, sizeof library, library_path);
    bool has_space = strchr(library, ' ');
    put_setting(&text, "LD_PRELOAD", has_space ? text_base_name(library) : library,
                value_of("LD_PRELOAD"));
    put_setting(&text, PRELOAD_VARIABLE, setting, "");
    put_setting(&text, "ASAN_OPTIONS", value_of("ASAN_OPTIONS"), ASAN_OPTION);
    library[text_base_name(library) - library] = '\0';
    if (has_space)
        put_setting(&text, "LD_LIBRARY_PATH", value_of("LD_LIBRARY_PATH"), library);
    while (environ[count])
        count++;
    char **environment = array_allocate((count + 5) * sizeof(char *) + text.count, 1);
    char **next = environment, *own = memcpy(environment + count + 5, text.items, text.count);
    for (size_t at = 0; at < text.count; at += strlen(own + at) + 1)
        *next++ = own + at;
    for (size_t i = 0; i < count; i++)
        if (!sets(environ[i], "LD_PRELOAD") && !sets(environ[i], PRELOAD_VARIABLE) &&
            !sets(environ[i], "ASAN_OPTIONS") &&
            !(has_space && sets(environ[i], "LD_LIBRARY_PATH")))
            *next++ = environ[i];
    ARRAY_FREE(&text);
    return environment;
}
