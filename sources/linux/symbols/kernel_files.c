#include "sources/linux/symbols/kernel_files.h"

#include "decode/support/text.h"
#include "sources/linux/symbols/elf_file.h"
#include "sources/linux/sysfs.h"
#include "sources/symbols/kernel.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#define DEBUG_MODULES "/usr/lib/debug/lib/modules/"

static bool find_vmlinux(const char *release, const struct module *wanted, char path[PATH_MAX])
{
    static const char *const around_release[][2] = {{"/usr/lib/debug/boot/vmlinux-", ""},
                                                    {DEBUG_MODULES, "/vmlinux"},
                                                    {"/lib/modules/", "/build/vmlinux"},
                                                    {"/boot/vmlinux-", ""}};
    for (size_t i = 0; i < COUNT_OF(around_release); i++) {
        snprintf(path, PATH_MAX, "%s%s%s", around_release[i][0], release, around_release[i][1]);
        if (elf_file_is_of_build(path, wanted))
            return true;
    }
    return false;
}

/* Debug files lie in a tree like that of the modules, whose paths start the lines of modules.dep.
 */
static bool find_module(const char *release, const char *name, const struct module *wanted,
                        char path[PATH_MAX])
{
    snprintf(path, PATH_MAX, DEBUG_MODULES "%s", release);
    if (access(path, F_OK) != 0)
        return false;
    snprintf(path, PATH_MAX, "/lib/modules/%s/modules.dep", release);
    FILE *list = fopen(path, "re");
    char *line = NULL;
    bool is_found = false;
    for (size_t capacity = 0; list && !is_found && getline(&line, &capacity, list) > 0;) {
        char *ending = strstr(line, ".ko");
        if (!ending)
            continue;
        ending[strlen(".ko")] = '\0';
        snprintf(path, PATH_MAX, DEBUG_MODULES "%s/%s", release, line);
        is_found = kernel_module_is_at(name, line) && elf_file_is_of_build(path, wanted);
    }
    free(line);
    if (list)
        fclose(list);
    return is_found;
}

struct module kernel_files_describe(const char *release, const char *name,
                                    const struct build_identity *identity)
{
    char path[PATH_MAX];
    struct module module = {.path = path, .identity = *identity};
    bool is_found =
        release[0] && !strchr(release, '/') && module_has_build_id(&module) &&
        (name ? find_module(release, name, &module, path) : find_vmlinux(release, &module, path));
    if (!is_found)
        snprintf(path, sizeof path, "%s%s", name ? text_base_name(name) : "vmlinux",
                 name ? ".ko" : "");
    return module_copy(&module);
}

struct build_identity kernel_files_running_identity(const char *name)
{
    char path[PATH_MAX] = "/sys/kernel/notes";
    struct bytes notes = {0};
    struct build_identity identity = {0};
    if (name)
        snprintf(path, sizeof path, "/sys/module/%s/notes/.note.gnu.build-id", name);
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return identity;
    sysfs_read_whole(file, &notes);
    close(file);
    identity_read_elf_notes(&identity, bytes_reader(&notes));
    ARRAY_FREE(&notes);
    return identity;
}
