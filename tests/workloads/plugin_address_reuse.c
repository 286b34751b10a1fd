/* A host loads one plug-in, unloads it, and loads another, which lands at the same address and
 * spans as many bytes, as small plug-ins that call the same functions do. The first frees all that
 * it allocates. The second leaks.
 *
 * Build: gcc -O1 -g -DTIDY -shared -fPIC plugin_address_reuse.c -o tidy.so
 *        gcc -O1 -g -DSLOPPY -shared -fPIC plugin_address_reuse.c -o sloppy.so
 *        gcc -O1 -g plugin_address_reuse.c -o plugin_address_reuse
 * Run:   waketop report --collect heap --heap-sample 0 -- ./plugin_address_reuse
 *
 * Right answer: sloppy_work holds 200 blocks of 20,000 bytes (4,000,000 bytes), and tidy_work holds
 * nothing. The program prints where each plug-in lay.
 */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#if defined TIDY
static void *volatile latest;

void tidy_work(void)
{
    latest = malloc(20000);
    memset(latest, 1, 20000);
    free(latest);
}
#elif defined SLOPPY
static void *volatile latest;

void sloppy_work(void)
{
    latest = malloc(20000);
    memset(latest, 1, 20000);
    latest = malloc(100);
    free(latest);
}
#else
__attribute__((noinline)) static void run(const char *path, const char *name)
{
    void *plugin = dlopen(path, RTLD_NOW);
    if (!plugin)
        exit(1);
    void (*work)(void) = (void (*)(void))dlsym(plugin, name);
    printf("%s at %p\n", name, (void *)work);
    for (int i = 0; i < 200; i++) {
        work();
        usleep(10000);
    }
    dlclose(plugin);
}

int main(void)
{
    run("./tidy.so", "tidy_work");
    run("./sloppy.so", "sloppy_work");
}
#endif
