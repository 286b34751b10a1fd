/* A dynamically linked program has its allocator linked in, as many databases do with jemalloc.
 * Its own malloc comes before any preloaded one. The small allocator here stands in for that.
 *
 * Right answer: either keep_row holds 400 blocks of 20,000 bytes (8,000,000 bytes), or waketop says
 * that the program has its own malloc and that --pid can trace it, as it does for a static program.
 * An empty heap with no remark is wrong.
 */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifndef REAL_ALLOCATOR
static _Alignas(16) char arena[32 << 20];
static size_t used;

__attribute__((noinline)) void *malloc(size_t size)
{
    if (size >= sizeof arena - used - 16)
        return NULL;
    void *block = arena + used;
    used += (size / 16 + 1) * 16;
    return block;
}

void *calloc(size_t count, size_t size)
{
    return malloc(count * size);
}

void *realloc(void *old, size_t size)
{
    void *block = malloc(size);
    return block && old ? memmove(block, old, size) : block;
}

void free(void *block)
{
    (void)block;
}
#endif

static void *volatile latest;

__attribute__((noinline)) static void keep_row(void)
{
    latest = malloc(20000);
    memset(latest, 1, 20000);
}

int main(void)
{
    for (int i = 0; i < 400; i++) {
        keep_row();
        usleep(10000);
    }
}
