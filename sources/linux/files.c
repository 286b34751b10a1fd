/* Creating files as root without being led astray. */
#include "sources/os.h"

#include "decode/support/text.h"
#include "sources/linux/invoker.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LINK_LIMIT = 40 };

/* A linked folder on the way is followed only if root or this user made the link. */
static bool is_trusted(uid_t owner)
{
    uid_t invoker;
    gid_t group;
    return owner == 0 || owner == geteuid() || (invoker_find(&invoker, &group) && owner == invoker);
}

/* Puts the target of a trusted link in front of the rest of the path. Returns a negative errno. */
static int expand_link(int link, uid_t owner, char path[PATH_MAX], const char *rest)
{
    char target[PATH_MAX], joined[PATH_MAX];
    if (!is_trusted(owner))
        return -ELOOP;
    ssize_t length = readlinkat(link, "", target, sizeof target);
    if (length < 0)
        return -errno;
    if (snprintf(joined, sizeof joined, "%.*s/%s", (int)length, target, rest) >= PATH_MAX)
        return -ENAMETOOLONG;
    text_copy(path, PATH_MAX, joined);
    return 0;
}

/* Opens the last name of `path` with O_NOFOLLOW, walking to it one folder at a time. */
static int open_carefully(const char *given, int flags)
{
    char path[PATH_MAX], *name = path;
    if (strlen(given) >= sizeof path)
        return -ENAMETOOLONG;
    text_copy(path, sizeof path, given);
    int folder = open(".", O_PATH | O_CLOEXEC), error = 0, links = 0;
    for (char *slash; !error && (slash = strchr(name, '/'));) {
        struct stat status;
        *slash = '\0';
        const char *step = slash == path ? "/" : slash == name ? "." : name;
        int next = openat(folder, step, O_PATH | O_NOFOLLOW | O_CLOEXEC);
        if (next < 0 || fstat(next, &status) != 0) {
            error = -errno;
        } else if (S_ISLNK(status.st_mode)) {
            error =
                ++links > LINK_LIMIT ? -ELOOP : expand_link(next, status.st_uid, path, slash + 1);
            name = path;
        } else {
            int parent = folder;
            folder = next;
            next = parent;
            name = slash + 1;
        }
        if (next >= 0)
            close(next);
    }
    int file = error ? -1 : openat(folder, name, flags | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (!error && file < 0)
        error = -errno;
    if (folder >= 0)
        close(folder);
    return error ? error : file;
}

uv_file os_create_private(const char *path)
{
    uid_t user;
    gid_t group;
    int file = open_carefully(path, O_WRONLY | O_CREAT | O_EXCL);
    /* A file system without owners refuses this, and there it does not matter. */
    if (file >= 0 && invoker_find(&user, &group) && fchown(file, user, group) != 0)
        errno = 0;
    return file;
}

uv_file os_create_public(const char *path)
{
    int file = os_create_private(path);
    if (file >= 0)
        fchmod(file, 0644);
    return file;
}

uv_file os_open_device(const char *path)
{
    struct stat status;
    int file = open_carefully(path, O_WRONLY | O_NOCTTY);
    if (file < 0 || (fstat(file, &status) == 0 && !S_ISREG(status.st_mode)))
        return file;
    close(file); /* it was swapped for a file after it was looked at */
    return UV_EEXIST;
}

bool os_await_input(uv_file file, int limit_ms)
{
    return poll(&(struct pollfd){.fd = file, .events = POLLIN}, 1, limit_ms) > 0;
}

uv_file os_create_scratch(void)
{
    /* /tmp is often memory, which is what a scratch file is meant to spare. */
    const char *folders[] = {getenv("TMPDIR"), "/var/tmp", "/tmp"};
    int error = 0;
    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        char path[PATH_MAX];
        if (!folders[i] || !folders[i][0])
            continue;
        snprintf(path, sizeof path, "%s/waketop-XXXXXX", folders[i]);
        int file = mkostemp(path, O_CLOEXEC);
        if (file >= 0) {
            unlink(path);
            return file;
        }
        error = -errno;
    }
    return error;
}
