/* Each process's memory from /proc/PID/statm, and from more expensive files only when that has
 * changed. */
#include "sources/heap/collectors.h"
#include "sources/linux/procfs.h"
#include "sources/linux/sysfs.h"

#include "decode/support/text.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

enum { SPARE_DESCRIPTORS = 900, SCANS_PER_NAME = 4, THREAD_ATTEMPTS = 3 };

/* The fields of statm. Its "shared" counts mapped files too. */
enum { SIZE, RESIDENT, SHARED, CODE, UNUSED, DATA, FIELD_COUNT };

const bool os_tells_shared_memory = true;

struct watched {
    struct process_memory memory;
    uint32_t tid; /* of the thread through which its memory is read */
    /* Reading one again costs a third of opening it, and it fails once the id is another's. */
    int statm, comm;
    uint64_t pages[FIELD_COUNT];
    bool is_empty; /* a kernel thread, or a process that has ended */
};

struct os_processes {
    int root, load_average;
    DIR *folder;
    ARRAY(struct watched) watched; /* by pid */
    uint64_t births, scans, page_bytes;
    rlim_t descriptor_limit;
    unsigned long newest_pid;
};

struct os_processes *os_processes_open(struct os_machine *machine)
{
    struct os_processes *self = array_allocate(1, sizeof *self);
    int folder = openat(machine->root, "proc", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    self->folder = folder < 0 ? NULL : fdopendir(folder);
    self->root = folder;
    self->load_average = openat(folder, "loadavg", O_RDONLY | O_CLOEXEC);
    self->page_bytes = (uint64_t)sysconf(_SC_PAGESIZE);
    return self;
}

/* Not before the first scan, so that a COMMAND does not inherit the raised limit. */
static rlim_t raise_descriptor_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0)
        return 1;
    return setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max}) == 0
               ? limit.rlim_max
               : limit.rlim_cur;
}

/* /proc/loadavg ends with the last pid given out. While that stays, there is nothing to list. */
static bool may_have_new_processes(struct os_processes *self)
{
    char text[128];
    ssize_t length = pread(self->load_average, text, sizeof text - 1, 0);
    text[MAX(length, 0)] = '\0';
    const char *last = strrchr(text, ' ');
    unsigned long before = self->newest_pid;
    self->newest_pid = last ? strtoul(last, NULL, 10) : 0;
    return self->newest_pid == 0 || self->newest_pid != before;
}

static int open_file(const struct os_processes *self, int64_t pid, uint32_t tid, const char *name)
{
    char path[64];
    if (tid == pid)
        snprintf(path, sizeof path, "%u/%s", (unsigned)pid, name);
    else
        snprintf(path, sizeof path, "%u/task/%u/%s", (unsigned)pid, (unsigned)tid, name);
    return openat(self->root, path, O_RDONLY | O_CLOEXEC);
}

static void close_file(int *file)
{
    if (*file >= 0)
        close(*file);
    *file = -1;
}

/* Leaves the file open while there are descriptors to spare. */
static bool read_text(const struct os_processes *self, int *file, char *text, size_t size)
{
    ssize_t length = *file < 0 ? -1 : pread(*file, text, size - 1, 0);
    text[MAX(length, 0)] = '\0';
    if ((rlim_t)*file + SPARE_DESCRIPTORS >= self->descriptor_limit)
        close_file(file);
    return length > 0;
}

static bool read_name(const struct os_processes *self, struct watched *watched)
{
    struct process_memory *memory = &watched->memory;
    char text[sizeof memory->name + 1];
    if (watched->comm < 0)
        watched->comm = open_file(self, memory->pid, (uint32_t)memory->pid, "comm");
    if (!read_text(self, &watched->comm, text, sizeof text))
        return false;
    text[MAX(strlen(text), 1) - 1] = '\0'; /* its newline; the name may hold others */
    text_copy(memory->name, sizeof memory->name, text);
    return true;
}

/* All zero when the thread is gone. */
static bool read_pages(const struct os_processes *self, struct watched *watched, uint64_t *pages)
{
    char text[160], *at = text;
    if (watched->statm < 0)
        watched->statm = open_file(self, watched->memory.pid, watched->tid, "statm");
    bool is_there = read_text(self, &watched->statm, text, sizeof text);
    for (size_t i = 0; i < FIELD_COUNT; i++)
        pages[i] = strtoull(at, &at, 10);
    return is_there;
}

static void read_status(const struct os_processes *self, struct watched *watched)
{
    int file = open_file(self, watched->memory.pid, watched->tid, "status");
    FILE *status = file < 0 ? NULL : fdopen(file, "r");
    if (!status) {
        close_file(&file);
        return;
    }
    char *line = NULL;
    for (size_t capacity = 0; getline(&line, &capacity, status) > 0;) {
        if (strncmp(line, "PPid:", strlen("PPid:")) == 0)
            watched->memory.parent_pid = (uint32_t)strtoul(line + strlen("PPid:"), NULL, 10);
        else if (strncmp(line, "RssShmem:", strlen("RssShmem:")) == 0)
            watched->memory.shared_bytes = strtoull(line + strlen("RssShmem:"), NULL, 10) * KIB;
    }
    free(line);
    fclose(status);
}

/* A thread that has ended shows no memory, though others go on. The name tells whether the pid is
 * still this process's. */
static bool turn_to_living_thread(const struct os_processes *self, struct watched *watched)
{
    uint32_t tid =
        read_name(self, watched) ? procfs_living_thread((uint32_t)watched->memory.pid) : 0;
    if (tid) {
        close_file(&watched->statm);
        watched->tid = tid;
    }
    return tid != 0;
}

static void let_go(struct watched *watched)
{
    close_file(&watched->statm);
    close_file(&watched->comm);
}

/* Returns whether the process is still there. */
static bool measure(const struct os_processes *self, struct watched *watched)
{
    uint64_t pages[FIELD_COUNT];
    bool is_there = read_pages(self, watched, pages);
    for (int attempt = 0; attempt < THREAD_ATTEMPTS && pages[DATA] == 0 && !watched->is_empty &&
                          turn_to_living_thread(self, watched);
         attempt++)
        is_there = read_pages(self, watched, pages);
    watched->is_empty = pages[DATA] == 0;
    if (!is_there)
        let_go(watched);
    if (watched->is_empty) {
        close_file(&watched->comm);
        return is_there;
    }
    watched->memory.private_bytes =
        (pages[RESIDENT] - MIN(pages[SHARED], pages[RESIDENT])) * self->page_bytes;
    watched->memory.data_bytes = pages[DATA] * self->page_bytes;
    if (pages[SHARED] != watched->pages[SHARED] || pages[SIZE] != watched->pages[SIZE])
        read_status(self, watched);
    /* Nothing tells of a new name, so the processes that lie still take turns. */
    if (memcmp(pages, watched->pages, sizeof pages) != 0 ||
        (self->scans + watched->memory.birth) % SCANS_PER_NAME == 0)
        read_name(self, watched);
    memcpy(watched->pages, pages, sizeof pages);
    return true;
}

static void add_new_processes(struct os_processes *self)
{
    rewinddir(self->folder);
    for (const struct dirent *entry; (entry = readdir(self->folder));) {
        long pid = strtol(entry->d_name, NULL, 10);
        size_t at = ARRAY_POSITION(&self->watched, pid);
        if (pid <= 0 || (at < self->watched.count && self->watched.items[at].memory.pid == pid))
            continue;
        struct watched watched = {.memory = {.pid = pid, .birth = ++self->births},
                                  .tid = (uint32_t)pid,
                                  .statm = -1,
                                  .comm = -1};
        if (measure(self, &watched))
            *ARRAY_INSERT(&self->watched, at) = watched;
    }
}

bool os_processes_scan(struct os_processes *self, struct process_memories *found)
{
    if (!self->folder)
        return false;
    if (!self->descriptor_limit)
        self->descriptor_limit = raise_descriptor_limit();
    bool lists = may_have_new_processes(self);
    size_t kept = 0;
    self->scans++;
    ARRAY_EACH (watched, &self->watched)
        if ((watched->is_empty && !lists) || measure(self, watched))
            self->watched.items[kept++] = *watched;
    self->watched.count = kept;
    if (lists)
        add_new_processes(self);
    ARRAY_EACH (watched, &self->watched)
        if (!watched->is_empty)
            *ARRAY_PUSH(found) = watched->memory;
    return true;
}

void os_processes_close(struct os_processes *self)
{
    ARRAY_EACH (watched, &self->watched)
        let_go(watched);
    if (self->folder)
        closedir(self->folder);
    if (self->load_average >= 0)
        close(self->load_average);
    ARRAY_FREE(&self->watched);
    free(self);
}
