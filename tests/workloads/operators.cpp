/* Each form of new, from a function of its own that keeps a known size, and each form of delete and
 * of an allocator's own frees, which leave nothing. With PLUGIN it is a library whose `run` does
 * so.
 */
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <new>

extern "C" {
__attribute__((weak)) void *mallocx(size_t size, int flags);
__attribute__((weak)) void sdallocx(void *block, size_t size, int flags);
__attribute__((weak)) void tc_free_sized(void *block, size_t size);
__attribute__((weak)) void mi_free_size(void *block, size_t size);
}

static void *volatile latest;
static const std::align_val_t wide{256};

#define KEEPER(name, expression)                                                                   \
    extern "C" __attribute__((noinline)) void keep_##name()                                        \
    {                                                                                              \
        latest = (expression);                                                                     \
    }
KEEPER(new, operator new(1001))
KEEPER(array, operator new[](1002))
KEEPER(nothrow, operator new(1003, std::nothrow))
KEEPER(aligned, operator new(1024, wide))
KEEPER(aligned_nothrow, operator new[](2048, wide, std::nothrow))
KEEPER(own, mallocx ? mallocx(1006, 0) : malloc(1006))
KEEPER(strdup, strdup("twelve bytes"))
KEEPER(reallocarray, reallocarray(nullptr, 4, 252))

extern "C" __attribute__((noinline)) void keep_nothing()
{
    operator delete(operator new(100));
    operator delete(operator new(200), 200);
    operator delete[](operator new[](300), 300);
    operator delete(operator new(400, std::nothrow), std::nothrow);
    operator delete(operator new(512, wide), wide);
    operator delete[](operator new[](768, wide), 768, wide);
    void *block = malloc(900);
    if (sdallocx)
        sdallocx(block, 900, 0);
    else if (tc_free_sized)
        tc_free_sized(block, 900);
    else if (mi_free_size)
        mi_free_size(block, 900);
    else
        free(block);
}

/* Enough for a sample to show whether any form counts twice. */
extern "C" __attribute__((noinline)) void keep_many()
{
    for (int i = 0; i < 20000; i++) {
        latest = operator new(1024);
        latest = operator new[](1024, wide, std::nothrow);
        latest = reallocarray(nullptr, 4, 256);
    }
}

extern "C" void run()
{
    keep_new();
    keep_array();
    keep_nothrow();
    keep_aligned();
    keep_aligned_nothrow();
    keep_own();
    keep_strdup();
    keep_reallocarray();
    keep_nothing();
    keep_many();
    std::set_new_handler([] { throw std::bad_alloc(); });
    try {
        latest = operator new(size_t(1) << 60);
    } catch (const std::bad_alloc &) {
        std::puts("caught bad_alloc");
    }
}

#ifndef PLUGIN
int main()
{
    run();
}
#endif
