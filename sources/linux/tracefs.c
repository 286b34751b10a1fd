#include "sources/linux/tracefs.h"

#include "sources/linux/rights.h"
#include "sources/linux/sysfs.h"
#include "sources/linux/tracepoint_format.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/mount.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The files in tracefs keep it alive, and a kernel that boots locked down makes none. Ours would
 * then be its last mount, and on closing that, Linux 6.12 frees the root inode as the wrong type
 * (tracefs_fill_super makes it before setting s_op): an oops, with a spinlock held for good. */
static int mount_detached(int root)
{
    if (rights_read_lockdown(root) != LOCKDOWN_ALLOWS_TRACING)
        return -EPERM;
    int context = (int)syscall(SYS_fsopen, "tracefs", FSOPEN_CLOEXEC);
    if (context < 0)
        return -errno;
    /* No options: every mount of tracefs shares them. */
    int mount = (int)syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0);
    if (mount == 0)
        mount = (int)syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, 0);
    int result = mount < 0 ? -errno : mount;
    close(context);
    return result;
}

static int open_mounted(int root, const char *path)
{
    int folder = openat(root, path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return -errno;
    if (faccessat(folder, "events", X_OK, AT_EACCESS) == 0)
        return folder;
    close(folder);
    return -EACCES;
}

int tracefs_open(int root)
{
    int folder = open_mounted(root, "sys/kernel/tracing");
    if (folder == -EACCES)
        folder = mount_detached(root);
    if (folder >= 0)
        return folder;
    /* This comes last, since looking there makes the kernel mount it for all to see. */
    int under_debugfs = open_mounted(root, "sys/kernel/debug/tracing");
    return under_debugfs >= 0 ? under_debugfs : folder;
}

int tracefs_read_format(int tracefs, enum tracepoint tracepoint, struct tracepoint_format *format)
{
    const struct tracepoint_name *name = tracepoint_name(tracepoint);
    char path[128];
    snprintf(path, sizeof path, "events/%s/%s/format", name->system, name->event);
    int file = openat(tracefs, path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return -errno;
    struct bytes text = {0};
    int result =
        sysfs_read_whole(file, &text) ? tracepoint_format_parse(&text, tracepoint, format) : -errno;
    close(file);
    ARRAY_FREE(&text);
    return result;
}
