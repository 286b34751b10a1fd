/* elusive_library HOW LIBRARY SECONDS [OTHER]
 *
 * Loads a plug-in of swapped_plugins.c, lets it leak 100 blocks of 40,000 bytes, and lives on for
 * so many seconds. HOW says what becomes of its file:
 *   keep     nothing
 *   delete   it is deleted at once
 *   memory   a copy is loaded from a memory file, whose descriptor is then closed
 *   open     the same, but the descriptor stays open
 *   replace  OTHER is renamed to it, after the leak
 *   link     it becomes a symbolic link to OTHER, after the leak */
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

static void *load_from_memory(const char *path, int stays_open)
{
    char link[32];
    int copy = memfd_create("unpacked", 0);
    if (sendfile(copy, open(path, O_RDONLY), NULL, 1 << 30) <= 0)
        return NULL;
    snprintf(link, sizeof link, "/proc/self/fd/%d", copy);
    void *plugin = dlopen(link, RTLD_NOW);
    if (!stays_open)
        close(copy);
    return plugin;
}

int main(int count, char **words)
{
    if (count < 4)
        return 2;
    const char *how = words[1], *path = words[2], *other = words[4];
    void *plugin = strcmp(how, "memory") == 0 || strcmp(how, "open") == 0
                       ? load_from_memory(path, how[0] == 'o')
                       : dlopen(path, RTLD_NOW);
    if (!plugin || (strcmp(how, "delete") == 0 && unlink(path) != 0))
        return 1;
    void *(*run)(void) = (void *(*)(void))dlsym(plugin, "run");
    for (int i = 0; i < 100; i++)
        run();
    if (other && strcmp(how, "replace") == 0 && rename(other, path) != 0)
        return 1;
    if (other && strcmp(how, "link") == 0 && (unlink(path) != 0 || symlink(other, path) != 0))
        return 1;
    return (int)sleep((unsigned)strtoul(words[3], NULL, 10));
}
