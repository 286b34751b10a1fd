#include "sources/linux/polled_file.h"

#include "sources/linux/budget.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

/* Under a tighter limit, other collectors have better uses for them. */
enum { AMPLE_DESCRIPTORS = 8192 };

struct polled_files polled_file_plan(int root, size_t most)
{
    bool is_ample = budget_grant_descriptors(AMPLE_DESCRIPTORS) == AMPLE_DESCRIPTORS;
    return (struct polled_files){root, is_ample ? most : 0};
}

static bool read_line(int descriptor, char *out, size_t size)
{
    ssize_t length = descriptor < 0 ? -1 : pread(descriptor, out, size - 1, 0);
    out[MAX(length, 0)] = '\0';
    out[strcspn(out, "\n")] = '\0';
    return out[0] != '\0';
}

bool polled_file_read(struct polled_files *files, struct polled_file *file, char *out, size_t size,
                      const char *format, ...)
{
    if (file->is_kept && read_line(file->descriptor, out, size))
        return true;
    polled_file_close(files, file);
    char path[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(path, sizeof path, format, arguments);
    va_end(arguments);
    int descriptor = openat(files->root, path, O_RDONLY | O_CLOEXEC);
    bool is_read = read_line(descriptor, out, size);
    if (is_read && files->room > 0) {
        *file = (struct polled_file){descriptor, true};
        files->room--;
    } else if (descriptor >= 0) {
        close(descriptor);
    }
    return is_read;
}

void polled_file_close(struct polled_files *files, struct polled_file *file)
{
    if (!file->is_kept)
        return;
    close(file->descriptor);
    file->is_kept = false;
    files->room++;
}
