#include "sources/symbols/stores/system.h"

#include "decode/support/text.h"
#include "sources/linux/invoker.h"
#include "sources/linux/symbols/elf_file.h"
#include "sources/linux/symbols/owner.h"

#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { ACCOUNT_BYTES = 16 * 1024 };

static char user_home[PATH_LIMIT_BYTES];

static bool copy_absolute(const char *path, const char *ending, char out[PATH_LIMIT_BYTES])
{
    return path && path[0] == '/' &&
           snprintf(out, PATH_LIMIT_BYTES, "%s%s", path, ending) < PATH_LIMIT_BYTES;
}

bool os_find_local_path(const char *path, bool allows_mapped_drive, char out[PATH_LIMIT_BYTES])
{
    (void)allows_mapped_drive;
    return copy_absolute(path, "", out);
}

bool os_is_system_path(const char *path)
{
    static const char *const folders[] = {"/usr/",   "/lib/", "/lib32/",
                                          "/lib64/", "/bin/", "/sbin/"};
    for (size_t i = 0; i < COUNT_OF(folders); i++)
        if (text_starts_with(path, folders[i]))
            return true;
    return false;
}

static bool can_reach(struct process_owner user, const char *root, const char *path,
                      const struct stat *wanted)
{
    struct stat found;
    int file = owner_open_file(user, owner_open_place(user, root, path, 0));
    if (file < 0)
        return false;
    bool is_same = fstat(file, &found) == 0 && found.st_dev == wanted->st_dev &&
                   found.st_ino == wanted->st_ino;
    close(file);
    return is_same;
}

bool os_may_follow(const char *root, const char *path)
{
    struct stat target, link;
    struct process_owner user;
    char part[PATH_LIMIT_BYTES];
    if (geteuid() != 0 || stat(path, &target) != 0)
        return true;
    if (root && text_starts_with(path, root))
        return owner_read((uint32_t)strtoul(root + strlen("/proc/"), NULL, 10), &user) &&
               can_reach(user, root, path + strlen(root), &target);
    text_copy(part, sizeof part, path);
    for (char *slash; (slash = strrchr(part, '/')); *slash = '\0')
        if (lstat(part, &link) == 0 && S_ISLNK(link.st_mode) && link.st_uid != 0 &&
            link.st_uid != target.st_uid &&
            !can_reach((struct process_owner){link.st_uid, link.st_gid}, "/", path, &target))
            return false;
    return true;
}

bool os_identify_shared_dwarf(const char *path, struct build_identity *shared)
{
    struct elf_file file;
    GElf_Shdr header;
    if (!elf_file_open(&file, path, "", &(struct fault){""}))
        return false;
    Elf_Scn *section = elf_file_find_section(&file, ".gnu_debugaltlink", &header);
    const Elf_Data *link = section ? elf_getdata(section, NULL) : NULL;
    const uint8_t *name = link ? link->d_buf : NULL;
    const uint8_t *end = name ? memchr(name, '\0', link->d_size) : NULL;
    if (end)
        identity_set_build_id(shared, end + 1, link->d_size - (size_t)(end + 1 - name));
    elf_file_close(&file);
    return end != NULL;
}

/* sudo may leave either user's HOME. */
static bool look_up_home(char out[PATH_LIMIT_BYTES])
{
    uid_t user;
    gid_t group;
    struct stat status;
    struct passwd account, *found = NULL;
    char room[ACCOUNT_BYTES];
    if (!invoker_find(&user, &group))
        return uv_os_homedir(room, &(size_t){sizeof room}) == 0 && copy_absolute(room, "", out);
    if (copy_absolute(getenv("HOME"), "", out) && stat(out, &status) == 0 && status.st_uid == user)
        return true;
    getpwuid_r(user, &account, room, sizeof room, &found);
    return found && copy_absolute(found->pw_dir, "", out);
}

static void remember_home(void)
{
    if (!look_up_home(user_home))
        user_home[0] = '\0';
}

/* Once, since an account may have to be fetched from a server. */
bool os_find_home(char out[PATH_LIMIT_BYTES])
{
    static uv_once_t once = UV_ONCE_INIT;
    uv_once(&once, remember_home);
    return copy_absolute(user_home, "", out);
}

bool os_find_caches(char out[PATH_LIMIT_BYTES])
{
    char home[PATH_LIMIT_BYTES];
    return copy_absolute(getenv("XDG_CACHE_HOME"), "", out) ||
           (os_find_home(home) && copy_absolute(home, "/.cache", out));
}
