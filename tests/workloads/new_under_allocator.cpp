/* A C++ program leaks through operator new, and is linked with an allocator that brings its own
 * operator new (tcmalloc, jemalloc and mimalloc all do), which never calls malloc.
 *
 * Right answer: keep_order holds 400 blocks of 20,000 bytes (8,000,000 bytes) and is the first
 * stack, as it is when the program is built without the allocator. Failing that, waketop says that
 * it cannot see this allocator. A nearly empty heap with no remark is wrong.
 */
#include <cstring>
#include <unistd.h>

struct order {
    char text[20000];
};

static order *volatile latest;

__attribute__((noinline)) static void keep_order()
{
    latest = new order;
    std::memset(latest, 1, sizeof(order));
}

int main()
{
    for (int i = 0; i < 400; i++) {
        keep_order();
        usleep(10000);
    }
}
