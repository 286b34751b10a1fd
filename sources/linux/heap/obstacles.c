#include "sources/linux/heap/obstacles.h"

#include "sources/linux/procfs.h"

#include <fcntl.h>
#include <gelf.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#define ATTACH_INSTEAD " Start it by itself, and trace it as root with --collect heap --pid PID."

const char *obstacle_text(enum obstacle obstacle)
{
    static const char *const texts[OBSTACLE_COUNT] = {
        [OBSTACLE_NONE] = "",
        [OBSTACLE_OWN_MALLOC] =
            "has its own malloc, linked in or preloaded ahead of waketop's library." ATTACH_INSTEAD,
        [OBSTACLE_SANITIZER] = "is built with a sanitizer, whose allocator must see its true "
                               "callers. Trace a build without one.",
        [OBSTACLE_LIMITS] =
            "has no room for the memory that it would share with waketop. Raise its "
            "limits on file size, address space and open files.",
        [OBSTACLE_STATIC] =
            "is linked statically, so no library can be preloaded into it." ATTACH_INSTEAD,
        [OBSTACLE_WORD_SIZE] = "is not an x86-64 program.",
        [OBSTACLE_RIGHTS] = "is set-uid, set-gid or has capabilities, so the loader ignores "
                            "preloaded libraries." ATTACH_INSTEAD,
        [OBSTACLE_ENVIRONMENT] = "was started without LD_PRELOAD or " PRELOAD_VARIABLE
                                 ". Have its parent pass both on, or trace it as root with "
                                 "--collect heap --pid PID.",
        [OBSTACLE_NETWORK] = "runs in another network namespace, from which it cannot reach "
                             "waketop. Start waketop in that namespace, or trace it as root with "
                             "--collect heap --pid PID.",
        [OBSTACLE_SECCOMP] = "was started under a seccomp filter, which might kill it for calling "
                             "waketop." ATTACH_INSTEAD,
        [OBSTACLE_ROOT] = "runs where it sees no /proc or no " PRELOAD_LIBRARY "." ATTACH_INSTEAD,
        [OBSTACLE_UNREADABLE] = "runs as a user who may not read " PRELOAD_LIBRARY
                                ". Install waketop where every user can.",
        [OBSTACLE_UNSEEN] =
            "ended without reporting to waketop, too soon to see why. Either it did "
            "not start, or it had another network namespace or root folder, or a "
            "seccomp filter.",
        [OBSTACLE_UNKNOWN] = "has not reported to waketop, for no reason that can be seen from "
                             "outside." ATTACH_INSTEAD,
    };
    return texts[obstacle];
}

static bool is_runnable(const char *path, struct stat *status)
{
    return stat(path, status) == 0 && S_ISREG(status->st_mode) && status->st_mode & 0111;
}

static bool find_program(const char *name, const char *folder, char path[PATH_MAX],
                         struct stat *status)
{
    if (strchr(name, '/')) {
        bool is_relative = folder && name[0] != '/';
        snprintf(path, PATH_MAX, "%s%s%s", is_relative ? folder : "", is_relative ? "/" : "", name);
        return is_runnable(path, status);
    }
    size_t length;
    for (const char *at = getenv("PATH"); at && *at; at += length + (at[length] == ':')) {
        length = strcspn(at, ":");
        snprintf(path, PATH_MAX, "%.*s%s%s", (int)length, at, length ? "/" : "", name);
        if (is_runnable(path, status))
            return true;
    }
    return false;
}

/* The loader has no loader of its own, yet is not static: it has a library's name. */
static bool needs_no_loader(Elf *elf)
{
    GElf_Phdr part;
    GElf_Dyn entry;
    for (int i = 0; gelf_getphdr(elf, i, &part); i++) {
        Elf_Data *dynamic =
            part.p_type == PT_DYNAMIC
                ? elf_getdata_rawchunk(elf, (int64_t)part.p_offset, part.p_filesz, ELF_T_DYN)
                : NULL;
        if (part.p_type == PT_INTERP)
            return false;
        for (int at = 0; dynamic && gelf_getdyn(dynamic, at, &entry); at++)
            if (entry.d_tag == DT_SONAME)
                return false;
    }
    return true;
}

static enum obstacle obstacle_in_file(int file, bool *is_renamed)
{
    char start[2] = "";
    GElf_Ehdr header;
    enum obstacle obstacle = OBSTACLE_NONE;
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(file, ELF_C_READ, NULL);
    if (!elf || !gelf_getehdr(elf, &header))
        *is_renamed = pread(file, start, 2, 0) >= 0 && memcmp(start, "#!", 2) != 0;
    else if (gelf_getclass(elf) != ELFCLASS64 || header.e_machine != EM_X86_64)
        obstacle = OBSTACLE_WORD_SIZE;
    else if (needs_no_loader(elf))
        obstacle = OBSTACLE_STATIC;
    elf_end(elf);
    return obstacle;
}

enum obstacle obstacle_in_program(const char *name, const char *folder, bool *is_renamed)
{
    char path[PATH_MAX];
    struct stat status;
    if (!find_program(name, folder, path, &status))
        return OBSTACLE_NONE;
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    enum obstacle obstacle = file < 0 ? OBSTACLE_NONE : obstacle_in_file(file, is_renamed);
    if (file >= 0)
        close(file);
    bool gains_rights =
        status.st_mode & (S_ISUID | S_ISGID) || getxattr(path, "security.capability", NULL, 0) > 0;
    return obstacle == OBSTACLE_NONE && gains_rights ? OBSTACLE_RIGHTS : obstacle;
}

static unsigned long confinement_of_process(uint32_t pid)
{
    char status[STATUS_BYTES];
    procfs_read(pid, "status", status, sizeof status);
    return confinement_of(status);
}

unsigned long obstacle_own_confinement(void)
{
    return confinement_of_process((uint32_t)getpid());
}

static bool lacks_file(uint32_t pid, const char *path)
{
    char inside[PATH_MAX + 32];
    struct stat status;
    int length = snprintf(inside, sizeof inside, "/proc/%u/root/", (unsigned)pid);
    bool may_look = stat(inside, &status) == 0;
    snprintf(inside + length, sizeof inside - (size_t)length, "%s", path);
    return may_look && lstat(inside, &status) != 0;
}

/* Groups are left aside: this is only asked of a process that did not load the file. */
static bool is_closed_to(int64_t user, const char *path)
{
    char part[PATH_MAX];
    struct stat status;
    snprintf(part, sizeof part, "%s", path);
    for (char *slash; user > 0 && (slash = strrchr(part, '/')); *slash = '\0')
        if (stat(part, &status) == 0 && status.st_uid != user &&
            !(status.st_mode & (S_ISDIR(status.st_mode) ? S_IXOTH : S_IROTH)))
            return true;
    return false;
}

static bool lacks_environment(uint32_t pid)
{
    int file = procfs_open_memory(pid, "environ");
    FILE *list = file < 0 ? NULL : fdopen(file, "r");
    char *entry = NULL;
    bool preloads = false, has_setting = false;
    for (size_t capacity = 0; list && getdelim(&entry, &capacity, '\0', list) > 0;) {
        preloads |= is_preload_entry(entry);
        has_setting |= is_setting_entry(entry);
    }
    free(entry);
    if (list)
        fclose(list);
    return list && !(preloads && has_setting);
}

enum obstacle obstacle_in_process(uint32_t pid, const char *library_path)
{
    if (confinement_of_process(pid) > obstacle_own_confinement())
        return OBSTACLE_SECCOMP;
    if (procfs_is_apart(pid, "net"))
        return OBSTACLE_NETWORK;
    if (lacks_file(pid, "proc/self") || lacks_file(pid, library_path))
        return OBSTACLE_ROOT;
    if (is_closed_to(procfs_status_number(pid, "Uid"), library_path))
        return OBSTACLE_UNREADABLE;
    return lacks_environment(pid) ? OBSTACLE_ENVIRONMENT : OBSTACLE_NONE;
}
