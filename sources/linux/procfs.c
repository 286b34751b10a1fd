#include "sources/linux/procfs.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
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

/* "FROM-TO RIGHTS OFFSET DEVICE INODE PATH". `start` is the last mapping of a file's first byte. */
static void read_mapping(char *line, struct code_mapping *start, struct code_mapping_sink sink)
{
    struct code_mapping mapping = {0};
    char rights[5];
    int path_at = 0;
    line[strcspn(line, "\n")] = '\0';
    if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %*s %" SCNu64 " %n",
               &mapping.range.from, &mapping.range.to, rights, &mapping.file_offset, &mapping.inode,
               &path_at) != 5)
        return;
    if (mapping.file_offset == 0 && line[path_at])
        *start = mapping;
    if (!strchr(rights, 'x'))
        return;
    mapping.path = line + path_at;
    mapping.header = line[path_at] && start->inode == mapping.inode ? start->range.from : 0;
    sink.take(sink.context, &mapping);
}

void procfs_list_code(uint32_t pid, struct code_mapping_sink sink)
{
    int file = procfs_open_memory(pid, "maps");
    FILE *maps = file < 0 ? NULL : fdopen(file, "r");
    struct code_mapping start = {0};
    char *line = NULL;
    for (size_t capacity = 0; maps && getline(&line, &capacity, maps) > 0;)
        read_mapping(line, &start, sink);
    free(line);
    if (maps)
        fclose(maps);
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

/* "PID (NAME) STATE PARENT ...", where the name may hold anything. */
static bool read_own_stat(uint32_t tid, struct process_stat *stat)
{
    enum { PARENT = 4, START = 22, MEMORY = 23, STACK = 28 };
    char text[1024];
    uint64_t fields[STACK + 1] = {0};
    procfs_read(tid, "stat", text, sizeof text);
    char *start = strchr(text, '('), *end = strrchr(text, ')');
    *stat = (struct process_stat){0};
    if (!start || !end || end < start || strlen(end) < 4)
        return false;
    memcpy(stat->name, start + 1, MIN((size_t)(end - start - 1), sizeof stat->name - 1));
    end += 3;
    for (size_t i = PARENT; i <= STACK; i++)
        fields[i] = strtoull(end, &end, 10);
    stat->parent_pid = (uint32_t)fields[PARENT];
    stat->start_ticks = fields[START];
    stat->stack_end = fields[STACK];
    return fields[MEMORY] > 0;
}

bool procfs_read_stat(uint32_t pid, struct process_stat *stat)
{
    struct process_stat thread;
    if (read_own_stat(pid, stat))
        return true;
    /* A thread that is found may end before it is read, and another live on. */
    for (uint32_t tid, tries = 0; tries < 8 && (tid = procfs_living_thread(pid)); tries++) {
        if (read_own_stat(tid, &thread)) {
            stat->stack_end = thread.stack_end;
            return true;
        }
    }
    return false;
}

uint64_t procfs_now_ticks(void)
{
    struct timespec now;
    clock_gettime(CLOCK_BOOTTIME, &now);
    return (uint64_t)((now.tv_sec * NS_PER_S + now.tv_nsec) / (NS_PER_S / sysconf(_SC_CLK_TCK)));
}

uint32_t procfs_find(bool (*matches)(uint32_t pid, const void *context), const void *context)
{
    DIR *processes = opendir("/proc");
    uint32_t found = 0;
    for (const struct dirent *entry; processes && !found && (entry = readdir(processes));) {
        uint32_t pid = (uint32_t)strtoul(entry->d_name, NULL, 10);
        found = pid && matches(pid, context) ? pid : 0;
    }
    if (processes)
        closedir(processes);
    return found;
}

bool procfs_is_apart(uint32_t pid, const char *kind)
{
    char path[64];
    struct stat ours, theirs;
    snprintf(path, sizeof path, "/proc/self/ns/%s", kind);
    if (stat(path, &ours) != 0)
        return false;
    snprintf(path, sizeof path, "/proc/%u/ns/%s", (unsigned)pid, kind);
    return stat(path, &theirs) == 0 && theirs.st_ino != ours.st_ino;
}
