/* Loads a plug-in that keeps nothing, unloads it, and loads its twin, which lands at the same
 * addresses and leaks 100 blocks of 40,000 bytes. Built with KEEPER, it is such a plug-in, and with
 * OWN_MALLOC that one also passes malloc on, as a library with an allocator inside does. */
#include <dlfcn.h>
#include <stdlib.h>

#ifdef KEEPER
void *volatile latest;

__attribute__((noinline)) static void KEEPER(void)
{
    latest = malloc(40000);
}

void *run(void)
{
    KEEPER();
    return latest;
}

#ifdef OWN_MALLOC
void *libc_malloc(size_t size) __asm__("__libc_malloc");

void *malloc(size_t size)
{
    return libc_malloc(size);
}
#endif
#else
int main(int count, char **paths)
{
    for (int at = 1; at < count; at++) {
        void *plugin = dlopen(paths[at], RTLD_NOW);
        void *(*run)(void) = (void *(*)(void))dlsym(plugin, "run");
        for (int i = 0; i < 100; i++) {
            void *block = run();
            free(at + 1 < count ? block : NULL);
        }
        dlclose(plugin);
    }
}
#endif
