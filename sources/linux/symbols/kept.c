#include "sources/linux/symbols/kept.h"

#include "decode/support/text.h"
#include "sources/linux/budget.h"
#include "sources/linux/symbols/owner.h"

#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#define COPY_LIMIT_BYTES (128 * MIB)
#define ALL_COPIES_LIMIT_BYTES (256 * MIB)

enum { KEPT_LIMIT = 512, DESCRIPTOR_SHARE = 8 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
/* None is ever closed, so a path never comes to mean another file. */
static ARRAY(struct kept_file *) files;
static size_t copied_bytes;

struct kept_file {
    uint64_t key;
    char path[32];
};

/* The name is part of it: GNU's linker gives one build id to files that differ only in the names of
 * their local functions. */
static uint64_t key_of(const struct module *module)
{
    return module_hash_file(
        &(struct module){.path = module_name(module), .identity = module->identity});
}

/* With the lock held. */
static bool find(struct module *module)
{
    uint64_t key = key_of(module);
    ARRAY_EACH (kept, &files) {
        if ((*kept)->key == key) {
            module->contents_path = (*kept)->path;
            return true;
        }
    }
    return false;
}

bool kept_recall(struct module *module)
{
    pthread_mutex_lock(&lock);
    bool is_found = find(module);
    pthread_mutex_unlock(&lock);
    return is_found;
}

/* Takes the file over, which may be negative. Returns whether the module now has its contents. */
static bool keep(struct module *module, int file, size_t memory_bytes)
{
    pthread_mutex_lock(&lock);
    bool has_room = files.count < MIN(KEPT_LIMIT, budget_descriptor_limit() / DESCRIPTOR_SHARE);
    if (file >= 0 && has_room && !find(module)) {
        struct kept_file *kept = *ARRAY_PUSH(&files) = array_allocate(1, sizeof *kept);
        kept->key = key_of(module);
        snprintf(kept->path, sizeof kept->path, "/proc/self/fd/%d", file);
        copied_bytes += memory_bytes;
    } else if (file >= 0) {
        close(file);
    }
    bool is_kept = find(module);
    pthread_mutex_unlock(&lock);
    return is_kept;
}

/* Negative when a copy of that size is too large. The limit on the size of files holds for these
 * too, and passing it would bring a signal. */
static int open_copy(uint64_t size_bytes)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_FSIZE, &limit);
    pthread_mutex_lock(&lock);
    bool fits = size_bytes <= MIN(COPY_LIMIT_BYTES, limit.rlim_cur) &&
                copied_bytes + size_bytes <= ALL_COPIES_LIMIT_BYTES;
    pthread_mutex_unlock(&lock);
    return fits ? memfd_create("waketop-module", MFD_CLOEXEC) : -1;
}

static int copy_file(int file, off_t size_bytes)
{
    int copy = open_copy((uint64_t)size_bytes);
    for (off_t done = 0; copy >= 0 && done < size_bytes;) {
        if (sendfile(copy, file, &done, (size_t)(size_bytes - done)) <= 0) {
            close(copy);
            copy = -1;
        }
    }
    return copy;
}

int kept_open_own_place(int file)
{
    char link[32], path[PATH_MAX] = "";
    struct stat wanted, found;
    snprintf(link, sizeof link, "/proc/self/fd/%d", file);
    int place = readlink(link, path, sizeof path - 1) > 0 ? open(path, O_PATH | O_CLOEXEC) : -1;
    if (place < 0 || (fstat(file, &wanted) == 0 && fstat(place, &found) == 0 &&
                      wanted.st_dev == found.st_dev && wanted.st_ino == found.st_ino))
        return place;
    close(place);
    return -1;
}

/* Before Linux 5.8 no mount has an id, and all count as one. */
static bool is_on_held_mount(int file)
{
    static const char *const held[] = {"/", "/usr", "/proc/self/cwd", "/proc/self/exe"};
    struct statx its = {0}, other = {0};
    statx(file, "", AT_EMPTY_PATH, STATX_MNT_ID, &its);
    for (size_t i = 0; i < COUNT_OF(held); i++)
        if (statx(AT_FDCWD, held[i], 0, STATX_MNT_ID, &other) == 0 &&
            other.stx_mnt_id == its.stx_mnt_id)
            return true;
    return false;
}

void kept_add_file(struct module *module, int file)
{
    struct stat status = {0};
    if (kept_recall(module))
        return;
    fstat(file, &status);
    int own = owner_open_file((struct process_owner){0}, kept_open_own_place(file));
    int copy = own >= 0 && is_on_held_mount(own) ? -1 : copy_file(file, status.st_size);
    int kept = copy >= 0 ? copy : fcntl(own >= 0 ? own : file, F_DUPFD_CLOEXEC, 0);
    if (own >= 0)
        close(own);
    if (keep(module, kept, copy >= 0 ? (size_t)status.st_size : 0))
        return;
    module->contents_path = NULL;
    if (own < 0 || !module_has_build_id(module))
        kept_do_without(module);
}

void kept_add_bytes(struct module *module, struct reader bytes)
{
    if (kept_recall(module))
        return;
    int copy = open_copy(bytes.left);
    if (copy >= 0 && write(copy, bytes.next, bytes.left) != (ssize_t)bytes.left) {
        close(copy);
        copy = -1;
    }
    if (!keep(module, copy, bytes.left))
        kept_do_without(module);
}

void kept_do_without(struct module *module)
{
    module->path = text_base_name(module->path);
    module->contents_path = module->root = NULL;
    module->identity.local_id = 0;
}
