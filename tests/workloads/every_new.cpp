/* Every form of new and delete, and whichever of the allocators' own functions are there.
 *
 * Right answer: each keep_ function holds the one block that the program prints for it, and each
 * drop_ function made one and holds none. It exits with 0, although allocations that fail have left
 * by an exception, by longjmp and by way of another stack.
 */
#include <csetjmp>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <dlfcn.h>
#include <initializer_list>
#include <malloc.h>
#include <new>
#include <ucontext.h>

static void *volatile latest;
static volatile size_t too_much = SIZE_MAX / 4;
static const std::align_val_t wide{64};

#define FORM(name, size, allocate, release)                                                        \
    __attribute__((noipa)) static void keep_##name()                                               \
    {                                                                                              \
        const size_t n = size;                                                                     \
        latest = allocate;                                                                         \
        std::printf(#name "=%zu\n", n);                                                            \
    }                                                                                              \
    __attribute__((noipa)) static void drop_##name()                                               \
    {                                                                                              \
        const size_t n = size + 5000;                                                              \
        void *p = latest = allocate;                                                               \
        release;                                                                                   \
        latest = nullptr;                                                                          \
    }
#define USE(name) (keep_##name(), drop_##name())
#define OWN(name, type) reinterpret_cast<type>(dlsym(RTLD_DEFAULT, #name))

using std::nothrow;
FORM(plain, 1001, operator new(n), operator delete(p))
FORM(array, 1102, operator new[](n), operator delete[](p))
FORM(sized, 1303, operator new(n), operator delete(p, n))
FORM(sized_array, 1604, operator new[](n), operator delete[](p, n))
FORM(nothrow, 2005, operator new(n, nothrow), operator delete(p, nothrow))
FORM(nothrow_array, 3506, operator new[](n, nothrow), operator delete[](p, nothrow))
FORM(aligned, 64 * 90, operator new(n, wide), operator delete(p, wide))
FORM(aligned_array, 64 * 140, operator new[](n, wide), operator delete[](p, wide))
FORM(aligned_sized, 64 * 200, operator new(n, wide), operator delete(p, n, wide))
FORM(aligned_sized_array, 64 * 290, operator new[](n, wide), operator delete[](p, n, wide))
FORM(aligned_nothrow, 64 * 400, operator new(n, wide, nothrow), operator delete(p, wide, nothrow))
FORM(aligned_nothrow_array,
     64 * 550, operator new[](n, wide, nothrow), operator delete[](p, wide, nothrow))
FORM(large, 3000000, operator new(n), operator delete(p, n))
FORM(valloc, 50007, valloc(n), free(p))
FORM(calloc, 70008, calloc(1, n), free(p))
FORM(realloc, 90009, realloc(nullptr, n), free(p))
FORM(aligned_alloc, 8 * 15000, aligned_alloc(8, n), free(p))
/* Its result goes to a variable that is on no stack. */
static void *result;
FORM(posix_memalign, 150010, posix_memalign(&result, 64, n) ? nullptr : result, free(p))

FORM(mallocx, 200011, OWN(mallocx, void *(*)(size_t, int))(n, 0),
     OWN(sdallocx, void (*)(void *, size_t, int))(p, n, 0))
FORM(tc_malloc, 200012, OWN(tc_malloc, void *(*)(size_t))(n),
     OWN(tc_free_sized, void (*)(void *, size_t))(p, n))
FORM(mi_zalloc, 200013, OWN(mi_zalloc, void *(*)(size_t))(n),
     OWN(mi_free_size, void (*)(void *, size_t))(p, n))

/* It asks again from the same place, after an exception has left the last call unfinished. */
__attribute__((noipa)) static void keep_after_throw()
{
    for (size_t size : {size_t{too_much}, size_t{too_much}, size_t{777}}) {
        try {
            latest = operator new(size);
            std::printf("after_throw=%zu\n", size);
        } catch (const std::bad_alloc &) {
            latest = nullptr;
        }
    }
}

static std::jmp_buf way_out;
static ucontext_t in_handler, elsewhere;

__attribute__((noipa)) static void keep_on_other_stack()
{
    latest = operator new(888);
    std::puts("on_other_stack=888");
}

static void leave_by_detour()
{
    static char stack[256 * 1024];
    getcontext(&elsewhere);
    elsewhere.uc_stack.ss_sp = stack;
    elsewhere.uc_stack.ss_size = sizeof stack;
    elsewhere.uc_link = &in_handler;
    makecontext(&elsewhere, keep_on_other_stack, 0);
    swapcontext(&in_handler, &elsewhere);
    std::longjmp(way_out, 1);
}

__attribute__((noipa)) static void fail_in_every_way()
{
    /* Debian builds mimalloc as C: its new knows no handler, and aborts where it would throw. */
    if (dlsym(RTLD_DEFAULT, "mi_new"))
        return;
    if (setjmp(way_out) == 0) {
        std::set_new_handler(leave_by_detour);
        latest = operator new(too_much);
    }
    std::set_new_handler(nullptr);
    keep_after_throw();
}

int main()
{
    static char output[BUFSIZ]; /* or the first function to print would own a buffer too */
    std::setvbuf(stdout, output, _IOFBF, sizeof output);
    fail_in_every_way();
    USE(plain), USE(array), USE(sized), USE(sized_array), USE(nothrow), USE(nothrow_array);
    USE(aligned), USE(aligned_array), USE(aligned_sized), USE(aligned_sized_array);
    USE(aligned_nothrow), USE(aligned_nothrow_array), USE(large);
    USE(valloc), USE(calloc), USE(realloc), USE(aligned_alloc), USE(posix_memalign);
    if (dlsym(RTLD_DEFAULT, "mallocx"))
        USE(mallocx);
    if (dlsym(RTLD_DEFAULT, "tc_malloc"))
        USE(tc_malloc);
    if (dlsym(RTLD_DEFAULT, "mi_zalloc"))
        USE(mi_zalloc);
}
