#include "sources/linux/symbols/perf_map.h"

#include "decode/perf/jit_map.h"
#include "sources/linux/procfs.h"
#include "sources/linux/symbols/file_clock.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define GENERATED_MODULE "[JIT]"
/* Of more than this that is new, only the end is read: the newest entries matter. */
#define READ_LIMIT_BYTES ((off_t)(64 * MIB))

enum { PART_BYTES = 64 * 1024, TAIL_BYTES = 256 };

struct perf_map {
    struct perf_map_writer writer;
    int folder; /* its /tmp, or negative for ours */

    /* How far the file has been read, and what tells whether it was since written anew. */
    ino_t inode;
    off_t offset;
    uint64_t tail_hash;
    bool is_within_line; /* one that is too long, or whose start was skipped */
};

bool perf_map_describe_writer(uint32_t pid, struct perf_map_writer *writer)
{
    struct process_stat stat;
    int64_t inner_pid = procfs_status_number(pid, "NStgid");
    if (!procfs_read_stat(pid, &stat) || !owner_read(pid, &writer->owner))
        return false;
    writer->pid = pid;
    writer->inner_pid = inner_pid > 0 ? (uint32_t)inner_pid : pid;
    writer->began_unix_ns = file_clock_ago_ns(
        to_ns(procfs_now_ticks() + 1 - stat.start_ticks, NS_PER_S / sysconf(_SC_CLK_TCK)));
    return true;
}

/* A second name would be another file's, linked there by someone else. */
static int open_map(const struct perf_map *self, struct stat *status)
{
    char folder[32] = "/tmp", name[32];
    if (self->folder >= 0)
        snprintf(folder, sizeof folder, "/proc/self/fd/%d", self->folder);
    snprintf(name, sizeof name, "perf-%u.map", (unsigned)self->writer.inner_pid);
    struct process_owner owner = self->writer.owner;
    int file = owner_open_file(owner, owner_open_place(owner, folder, name, O_NOFOLLOW));
    if (file < 0 || (fstat(file, status) == 0 && status->st_nlink <= 1 &&
                     (status->st_uid == owner.uid || status->st_uid == 0)))
        return file;
    close(file);
    return -1;
}

static uint64_t hash_tail(int file, off_t end)
{
    uint8_t tail[TAIL_BYTES];
    off_t start = MAX(end - TAIL_BYTES, 0);
    ssize_t length = pread(file, tail, (size_t)(end - start), start);
    uint64_t hash = 0;
    for (ssize_t i = 0; i < length; i++)
        hash = hash_with(hash + 1, tail[i]);
    return hash;
}

static void take_line(char *line, size_t length, struct method_sink sink)
{
    struct jit_entry entry;
    line[length - (length > 0 && line[length - 1] == '\r')] = '\0';
    if (length < JIT_MAP_LINE_BYTES && jit_map_read_line(line, &entry))
        sink.take(sink.context,
                  &(struct method){.range = entry.range,
                                   .name = entry.function,
                                   .line = entry.line,
                                   .module = entry.source[0] ? entry.source : GENERATED_MODULE});
}

/* Returns how many bytes it is done with. A last line without its end is still being written. */
static size_t take_lines(struct perf_map *self, char *text, size_t size, struct method_sink sink)
{
    size_t done = 0;
    for (char *end; (end = memchr(text + done, '\n', size - done));) {
        if (!self->is_within_line)
            take_line(text + done, (size_t)(end - text) - done, sink);
        self->is_within_line = false;
        done = (size_t)(end + 1 - text);
    }
    self->is_within_line |= size - done >= JIT_MAP_LINE_BYTES;
    return self->is_within_line ? size : done;
}

static void read_lines(struct perf_map *self, int file, off_t end, struct method_sink sink)
{
    char *text = array_allocate(PART_BYTES, 1);
    if (end - self->offset > READ_LIMIT_BYTES) {
        self->offset = end - READ_LIMIT_BYTES;
        self->is_within_line = true;
    }
    for (size_t done = 1; done > 0 && self->offset < end; self->offset += (off_t)done) {
        ssize_t length = pread(file, text, PART_BYTES, self->offset);
        done = take_lines(self, text, (size_t)MAX(length, 0), sink);
    }
    free(text);
}

/* What an earlier process left is stepped over, since this one may only append to it. */
static void read_new(void *context, struct method_sink sink)
{
    struct perf_map *self = context;
    struct stat status;
    int file = open_map(self, &status);
    if (file < 0)
        return;
    if (status.st_ino != self->inode || hash_tail(file, self->offset) != self->tail_hash) {
        self->inode = status.st_ino;
        self->offset = 0;
        self->is_within_line = false;
    }
    if (file_clock_ns(status.st_mtim) + FILE_CLOCK_TICK_NS < self->writer.began_unix_ns)
        self->offset = status.st_size;
    read_lines(self, file, status.st_size, sink);
    self->tail_hash = hash_tail(file, self->offset);
    close(file);
}

static void close_map(void *context)
{
    struct perf_map *self = context;
    if (self->folder >= 0)
        close(self->folder);
    free(self);
}

static int open_own_folder(const struct perf_map_writer *writer)
{
    char root[ROOT_PATH_BYTES];
    struct stat ours, theirs;
    int folder = owner_find_root(procfs_living_thread(writer->pid), root)
                     ? owner_open_place(writer->owner, root, "/tmp", O_DIRECTORY)
                     : -1;
    if (folder < 0 || stat("/tmp", &ours) != 0 || fstat(folder, &theirs) != 0 ||
        ours.st_dev != theirs.st_dev || ours.st_ino != theirs.st_ino)
        return folder;
    close(folder);
    return -1;
}

struct method_source perf_map_open(const struct perf_map_writer *writer)
{
    struct perf_map map = {*writer, .folder = open_own_folder(writer)};
    return (struct method_source){read_new, close_map, array_duplicate(&map, sizeof map)};
}
