#include "sources/linux/symbols/owner.h"

#include "decode/support/array.h"
#include "sources/linux/procfs.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/fsuid.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* What a thread has put aside to act as another user. */
struct own_rights {
    bool are_aside, was_dumpable;
    gid_t *groups;
    int group_count;
};

bool owner_read(uint32_t tid, struct process_owner *owner)
{
    int64_t uid = procfs_status_number(tid, "Uid"), gid = procfs_status_number(tid, "Gid");
    if (uid >= 0 && gid >= 0)
        *owner = (struct process_owner){(uint32_t)uid, (uint32_t)gid};
    return uid >= 0 && gid >= 0;
}

bool owner_find_root(uint32_t tid, char root[ROOT_PATH_BYTES])
{
    struct stat ours, theirs;
    snprintf(root, ROOT_PATH_BYTES, "/proc/%u/root", (unsigned)tid);
    return stat("/", &ours) == 0 && stat(root, &theirs) == 0 &&
           (ours.st_dev != theirs.st_dev || ours.st_ino != theirs.st_ino ||
            procfs_is_apart(tid, "mnt"));
}

/* These calls change only this thread, which the C library's setgroups would not. Returns whether
 * the thread now has no more rights than the owner. */
static bool act_as(struct process_owner owner, struct own_rights *own)
{
    *own = (struct own_rights){.are_aside = geteuid() == 0 && owner.uid != 0};
    if (!own->are_aside)
        return true;
    own->was_dumpable = prctl(PR_GET_DUMPABLE) == 1;
    int room = getgroups(0, NULL);
    own->groups = array_allocate((size_t)room + 1, sizeof *own->groups);
    own->group_count = getgroups(room, own->groups);
    syscall(SYS_setgroups, 0, NULL);
    setfsgid(owner.gid);
    setfsuid(owner.uid);
    return (uid_t)setfsuid((uid_t)-1) == owner.uid;
}

static void resume_rights(struct own_rights *own)
{
    if (!own->are_aside)
        return;
    setfsuid(0);
    setfsgid(getegid());
    syscall(SYS_setgroups, own->group_count, own->groups);
    prctl(PR_SET_DUMPABLE, (unsigned long)own->was_dumpable);
    free(own->groups);
}

/* Before Linux 5.6 a link may lead out of the root, though still with the owner's rights. */
static int open_within(int root, const char *path, int flags)
{
    struct open_how how = {.flags = (unsigned)flags,
                           .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};
    int place = (int)syscall(SYS_openat2, root, path, &how, sizeof how);
    if (place < 0 && (errno == ENOSYS || errno == EPERM || errno == EAGAIN))
        place = openat(root, path + strspn(path, "/"), flags);
    return place;
}

int owner_open_place(struct process_owner owner, const char *root, const char *path, int flags)
{
    struct own_rights own;
    int folder = open(root, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return -1;
    int place = act_as(owner, &own) ? open_within(folder, path, flags | O_PATH | O_CLOEXEC) : -1;
    resume_rights(&own);
    close(folder);
    return place;
}

int owner_open_file(struct process_owner owner, int place)
{
    struct own_rights own;
    struct stat status;
    char path[32];
    int file = -1;
    if (place < 0)
        return -1;
    snprintf(path, sizeof path, "/proc/self/fd/%d", place);
    if (act_as(owner, &own) && fstat(place, &status) == 0 && S_ISREG(status.st_mode) &&
        status.st_size > 0) /* what has no size may be the kernel's, and act when it is read */
        file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    resume_rights(&own);
    close(place);
    return file;
}
