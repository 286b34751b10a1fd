#include "sources/symbols/modules.h"
#include "decode/support/array.h"
#include "decode/support/text.h"
#include "sources/linux/procfs.h"
#include "sources/linux/symbols/kallsyms.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

/* A file as the process sees it, which may be from inside a container. */
static void reachable_path(uint32_t pid, const char *path, uint64_t inode, char out[PATH_MAX])
{
    struct stat status;
    snprintf(out, PATH_MAX, "/proc/%" PRIu32 "/root%s", pid, path);
    if ((stat(path, &status) == 0 && status.st_ino == inode) || access(out, R_OK) != 0)
        text_copy(out, PATH_MAX, path);
}

/* A module runs from the mapping of its file's first byte to the file's last mapping of code. */
void os_list_modules(uint32_t pid, struct module_sink sink)
{
    if (pid == 0) {
        sink.take(sink.context, &(struct module){KERNEL_BASE, KERNEL_BASE, .path = KERNEL_PATH});
        return;
    }
    char path[PATH_MAX], *line = NULL;
    uint32_t tid = procfs_living_thread(pid);
    snprintf(path, sizeof path, "/proc/%" PRIu32 "/maps", tid);
    FILE *maps = fopen(path, "re");
    struct module module = {.path = path};
    for (size_t capacity = 0; maps && getline(&line, &capacity, maps) > 0;) {
        uint64_t from, to, offset, inode;
        char rights[5];
        int name_at = 0;
        line[strcspn(line, "\n")] = '\0';
        if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %*s %" SCNu64 " %n", &from, &to,
                   rights, &offset, &inode, &name_at) != 5)
            continue;
        if (offset == 0 && line[name_at]) {
            module.base = from;
            module.identity.local_id = inode;
        }
        if (rights[2] != 'x' || !line[name_at] || inode != module.identity.local_id)
            continue;
        module.size = to - module.base;
        reachable_path(tid, line + name_at, inode, path);
        sink.take(sink.context, &module);
    }
    free(line);
    if (maps)
        fclose(maps);
}
