#include "sources/symbols/stores/system.h"

#include "sources/linux/invoker.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/fsuid.h>
#include <unistd.h>

/* The kernel then sees to it that no link leads root astray, and that the user owns what is made.
 * Unlike the other ids, these belong to a thread. */
void os_act_as_user(bool is_set)
{
    uid_t user;
    gid_t group;
    if (!invoker_find(&user, &group))
        return;
    setfsgid(is_set ? group : getegid());
    setfsuid(is_set ? user : geteuid());
}

int os_open_draft(struct draft *draft, const char *folder)
{
    *draft = (struct draft){.file = open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, 0644)};
    if (draft->file >= 0)
        return 0;
    if (errno != EOPNOTSUPP) /* as on NFS */
        return -errno;
    if (snprintf(draft->path, sizeof draft->path, "%s/waketop-XXXXXX", folder) >= PATH_LIMIT_BYTES)
        return UV_ENAMETOOLONG;
    draft->file = mkostemp(draft->path, O_CLOEXEC);
    return draft->file >= 0 ? 0 : -errno;
}

static int link_unnamed(uv_file file, const char *path)
{
    char own[32];
    snprintf(own, sizeof own, "/proc/self/fd/%d", file);
    return linkat(AT_FDCWD, own, AT_FDCWD, path, AT_SYMLINK_FOLLOW) == 0 ? 0 : -errno;
}

int os_keep_draft(struct draft *draft, const char *path)
{
    if (!draft->path[0])
        return link_unnamed(draft->file, path);
    if (rename(draft->path, path) != 0)
        return -errno;
    draft->path[0] = '\0';
    return 0;
}

void os_close_draft(struct draft *draft)
{
    if (draft->path[0])
        unlink(draft->path);
    close(draft->file);
}
