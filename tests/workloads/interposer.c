/* Stands in for some of the C library, as a sanitizer or a fake clock does, and ends if any of that
 * is called. It keeps one block of 1,000,000 bytes. */
#include <stdlib.h>
#include <unistd.h>

#define FORBID(name)                                                                               \
    void forbid_##name(void) __asm__(#name);                                                       \
    void forbid_##name(void)                                                                       \
    {                                                                                              \
        _exit(9);                                                                                  \
    }
FORBID(clock_gettime)
FORBID(dl_iterate_phdr)
FORBID(dlsym)
FORBID(pthread_getcpuclockid)
FORBID(strncpy)
FORBID(syscall)

static void *volatile latest;

int main(void)
{
    latest = malloc(1000000);
}
