#include "sources/linux/heap/procfs.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int open_file(uint32_t pid, const char *name, int flags)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%u/%s", (unsigned)pid, name);
    return open(path, O_RDONLY | O_CLOEXEC | flags);
}

bool procfs_read(uint32_t pid, const char *name, char *text, size_t size)
{
    int file = open_file(pid, name, 0);
    ssize_t length = file < 0 ? 0 : read(file, text, size - 1);
    if (file >= 0)
        close(file);
    text[MAX(length, 0)] = '\0';
    return length > 0;
}

static bool has_memory(uint32_t tid)
{
    char size[2];
    return procfs_read(tid, "statm", size, sizeof size) && size[0] != '0';
}

uint32_t procfs_living_thread(uint32_t pid)
{
    if (has_memory(pid))
        return pid;
    int folder = open_file(pid, "task", O_DIRECTORY);
    DIR *threads = folder < 0 ? NULL : fdopendir(folder);
    uint32_t found = 0;
    for (const struct dirent *entry; threads && !found && (entry = readdir(threads));) {
        uint32_t tid = (uint32_t)strtoul(entry->d_name, NULL, 10);
        found = tid && has_memory(tid) ? tid : 0;
    }
    if (threads)
        closedir(threads);
    return found;
}

int procfs_open_memory(uint32_t pid, const char *name)
{
    uint32_t tid = procfs_living_thread(pid);
    errno = ESRCH;
    return tid ? open_file(tid, name, 0) : -1;
}

int64_t procfs_status_number(uint32_t tid, const char *key)
{
    int file = open_file(tid, "status", 0);
    FILE *status = file < 0 ? NULL : fdopen(file, "r");
    char *line = NULL;
    int64_t number = -1;
    size_t length = strlen(key);
    for (size_t capacity = 0; status && number < 0 && getline(&line, &capacity, status) > 0;) {
        const char *last = strrchr(line, '\t');
        if (last && strncmp(line, key, length) == 0 && line[length] == ':')
            number = strtoll(last, NULL, 10);
    }
    free(line);
    if (status)
        fclose(status);
    return number;
}
