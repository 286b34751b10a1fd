#include "sources/linux/sysfs.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

enum { READ_STEP_BYTES = 8192, PATH_BYTES = 256 };

bool sysfs_read_whole(int file, struct bytes *text)
{
    text->count = 0;
    for (;;) {
        ARRAY_RESERVE(text, text->count + READ_STEP_BYTES);
        ssize_t size = pread(file, text->items + text->count, text->capacity - text->count - 1,
                             (off_t)text->count);
        if (size <= 0) {
            text->items[text->count] = '\0';
            return size == 0;
        }
        text->count += (size_t)size;
    }
}

static bool read_small(int folder, const char *path, char *out, size_t size)
{
    int file = openat(folder, path, O_RDONLY | O_CLOEXEC);
    ssize_t length = file < 0 ? -1 : read(file, out, size - 1);
    if (file >= 0)
        close(file);
    out[MAX(length, 0)] = '\0';
    out[strcspn(out, "\n")] = '\0';
    return length >= 0;
}

bool sysfs_text(int folder, char *out, size_t size, const char *format, ...)
{
    char path[PATH_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(path, sizeof path, format, arguments);
    va_end(arguments);
    return read_small(folder, path, out, size);
}

int64_t sysfs_number(int folder, const char *format, ...)
{
    char path[PATH_BYTES], text[32], *end;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(path, sizeof path, format, arguments);
    va_end(arguments);
    read_small(folder, path, text, sizeof text);
    int64_t number = strtoll(text, &end, 10);
    return end == text || number < 0 ? -1 : number;
}

bool sysfs_cpu_list(int folder, const char *path, struct cpu_set *set)
{
    char text[4 * CPU_LIMIT];
    *set = (struct cpu_set){0};
    if (!read_small(folder, path, text, sizeof text))
        return false;
    for (char *next = text; *next >= '0' && *next <= '9'; next += *next == ',') {
        unsigned long first = strtoul(next, &next, 10);
        unsigned long last = *next == '-' ? strtoul(next + 1, &next, 10) : first;
        for (unsigned long cpu = first; cpu <= last && cpu < CPU_LIMIT; cpu++)
            set->has[cpu] = true;
    }
    return true;
}

bool sysfs_cpuinfo_value(int root, const char *name, char *out, size_t size)
{
    char text[8192] = "\n", key[32];
    int file = openat(root, "proc/cpuinfo", O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return false;
    ssize_t length = read(file, text + 1, sizeof text - 2);
    close(file);
    snprintf(key, sizeof key, "\n%s", name);
    for (char *at = text; length > 0 && (at = strstr(at, key));) {
        at += strlen(key);
        at += strspn(at, "\t ");
        if (*at != ':') /* "model name" is not "model" */
            continue;
        at += 1 + (at[1] == ' ');
        snprintf(out, size, "%.*s", (int)strcspn(at, "\n"), at);
        return true;
    }
    return false;
}

bool sysfs_cpuinfo_has(int root, const char *name, const char *word)
{
    char words[4096] = "", *rest;
    sysfs_cpuinfo_value(root, name, words, sizeof words);
    for (char *one = strtok_r(words, " ", &rest); one; one = strtok_r(NULL, " ", &rest))
        if (strcmp(one, word) == 0)
            return true;
    return false;
}
