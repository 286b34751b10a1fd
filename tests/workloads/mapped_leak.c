/* A program leaks through mmap, as arena allocators and language runtimes do, and never through
 * malloc.
 *
 * Right answer: the process grows steadily by nearly 2 MB a second. Either grow_pool is named
 * (400 mappings of 20,480 bytes), or a remark says that the growth lies outside the traced heap.
 */
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { POOL_BYTES = 20480 };

__attribute__((noinline)) static void grow_pool(void)
{
    void *pool = mmap(NULL, POOL_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memset(pool, 1, POOL_BYTES);
}

int main(void)
{
    for (int i = 0; i < 400; i++) {
        grow_pool();
        usleep(10000);
    }
}
