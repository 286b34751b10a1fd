#include "sources/linux/heap/preload/allocator.h"

#include "sources/linux/heap/preload/dynamic.h"
#include "sources/linux/heap/preload/process.h"
#include "sources/linux/heap/preload/redirect.h"
#include "sources/linux/heap/preload/tracker.h"

#include <gnu/libc-version.h>

#define IN_CALLERS_FRAME __attribute__((always_inline)) static inline

/* Every one of them takes at most three words, a, b and c, and returns at most one. */
typedef void *call(uintptr_t a, uintptr_t b, uintptr_t c);

/* clang-format off */
/* Any allocator has these, and we export them. The last column is the size asked for. */
#define STANDARD_FUNCTIONS(X) \
    X(malloc, MALLOC, a) X(calloc, ALLOCATE, a * b) X(realloc, RESIZE, b) X(free, FREE, 0) \
    X(memalign, ALLOCATE, b) X(aligned_alloc, ALLOCATE, b) X(posix_memalign, STORE, c) \
    X(valloc, ALLOCATE, a) X(pvalloc, ALLOCATE, a)

/* The C and C++ libraries build these on malloc and free, but other allocators do not. Exporting
 * them would take the place of a plug-in's own, and fool a program that tests for them. */
#define NEW(X, name) X(name, ALLOCATE, a) X(name##RKSt9nothrow_t, ALLOCATE, a) \
    X(name##St11align_val_t, ALLOCATE, a) X(name##St11align_val_tRKSt9nothrow_t, ALLOCATE, a)
#define DELETE(X, name) X(name, FREE, 0) X(name##m, FREE, 0) X(name##RKSt9nothrow_t, FREE, 0) \
    X(name##St11align_val_t, FREE, 0) X(name##mSt11align_val_t, FREE, 0) \
    X(name##St11align_val_tRKSt9nothrow_t, FREE, 0)
#define FURTHER_FUNCTIONS(X) \
    NEW(X, _Znwm) NEW(X, _Znam) DELETE(X, _ZdlPv) DELETE(X, _ZdaPv) \
    X(reallocarray, RESIZE, product(b, c)) X(strdup, COPY, 0) X(strndup, COPY, 0) \
    X(cfree, FREE, 0) X(free_sized, FREE, 0) X(free_aligned_sized, FREE, 0) \
    X(mallocx, ALLOCATE, a) X(rallocx, RESIZE, b) X(dallocx, FREE, 0) X(sdallocx, FREE, 0) \
    X(mi_zalloc, ALLOCATE, a) X(mi_mallocn, ALLOCATE, a * b) X(mi_malloc_small, ALLOCATE, a) \
    X(mi_malloc_aligned, ALLOCATE, a) X(mi_zalloc_aligned, ALLOCATE, a) \
    X(mi_new_n, ALLOCATE, a * b) X(mi_strdup, COPY, 0) X(mi_rezalloc, RESIZE, b) \
    X(mi_reallocn, RESIZE, product(b, c)) X(mi_recalloc, RESIZE, product(b, c)) \
    X(mi_realloc_aligned, RESIZE, b) X(mi_free_aligned, FREE, 0) \
    X(mi_free_size_aligned, FREE, 0) X(mi_cfree, FREE, 0)
/* clang-format on */

#define NUMBER(name, shape, size) CALL_##name,
enum { STANDARD_FUNCTIONS(NUMBER) STANDARD_COUNT };
enum { LAST_STANDARD = STANDARD_COUNT - 1, FURTHER_FUNCTIONS(NUMBER) CALL_COUNT };

static call *next[CALL_COUNT];

static size_t product(size_t count, size_t size)
{
    return __builtin_mul_overflow(count, size, &size) ? SIZE_MAX : size;
}

IN_CALLERS_FRAME void *count_in(void *address, size_t size, struct caller caller)
{
    if (size < bytes_to_sample)
        bytes_to_sample -= size;
    else if (address)
        tracker_add(address, size, caller);
    __asm__ volatile(""); /* so that tracker_add is not jumped to */
    return address;
}

/* Before the allocator has it back: another thread might be given the same address at once. */
IN_CALLERS_FRAME struct block count_out(uintptr_t address)
{
    bool may_be_recorded = atomic_load_explicit(&process.is_exact, memory_order_relaxed) ||
                           atomic_load_explicit(filter_of((void *)address), memory_order_relaxed);
    return UNLIKELY(may_be_recorded) && address
               ? tracker_remove((void *)address, __builtin_return_address(0))
               : (struct block){0};
}

/* A program that is not traced is jumped to its allocator, which then sees its true caller. */
#define PASS_UNLESS_TRACING(function)                                                              \
    if (UNLIKELY(!setup.is_tracing))                                                               \
    return allocator_find(), (function)(a, b, c)

#define ALLOCATE(function, size)                                                                   \
    PASS_UNLESS_TRACING(function);                                                                 \
    return count_in((function)(a, b, c), size, CALLER)

/* No allocator's malloc ends in another hook, so a call that is not sampled needs no frame. */
#define MALLOC(function, size)                                                                     \
    if (!UNLIKELY((size) >= bytes_to_sample)) {                                                    \
        bytes_to_sample -= (size);                                                                 \
        return (function)(a, b, c);                                                                \
    }                                                                                              \
    return sample_malloc(a, b, c)

#define FREE(function, size)                                                                       \
    PASS_UNLESS_TRACING(function);                                                                 \
    count_out(a);                                                                                  \
    return (function)(a, b, c)

#define RESIZE(function, size)                                                                     \
    PASS_UNLESS_TRACING(function);                                                                 \
    struct block block = count_out(a);                                                             \
    void *address = (function)(a, b, c);                                                           \
    if (!address && (size) > 0 && block.address)                                                   \
        tracker_restore(block);                                                                    \
    return count_in(address, size, CALLER)

#define STORE(function, size)                                                                      \
    PASS_UNLESS_TRACING(function);                                                                 \
    void *error = (function)(a, b, c);                                                             \
    count_in((int)(uintptr_t)error ? NULL : *(void **)a, size, CALLER);                            \
    return error

#define COPY(function, size)                                                                       \
    char *text = (function)(a, b, c);                                                              \
    return count_in(text, text ? strlen(text) + 1 : 0, CALLER)

/* It is jumped to, so that its frame is the one that the program called. */
__attribute__((noinline)) static void *sample_malloc(uintptr_t a, uintptr_t b, uintptr_t c)
{
    ALLOCATE(next[CALL_malloc], a);
}

#define HOOK(name, shape, size)                                                                    \
    static void *hook_##name(uintptr_t a, uintptr_t b, uintptr_t c)                                \
    {                                                                                              \
        shape(next[CALL_##name], size);                                                            \
    }
STANDARD_FUNCTIONS(HOOK)
FURTHER_FUNCTIONS(HOOK)

#define EXPORT(name, shape, size)                                                                  \
    EXPORTED call export_##name __asm__(#name) __attribute__((alias("hook_" #name)));
STANDARD_FUNCTIONS(EXPORT)

#define ENTRY(name, shape, size) {#name, hook_##name},
static const struct {
    const char *name;
    call *hook;
} calls[CALL_COUNT] = {STANDARD_FUNCTIONS(ENTRY) FURTHER_FUNCTIONS(ENTRY)};

static bool is_in_libc(const void *address)
{
    return extent_holds(dynamic_module_at(gnu_get_libc_version()).extent, address);
}

/* The C library has them all, and a look-up allocates only when it fails. The library that debugs
 * its malloc defines them only for programs that ask for their version. */
__attribute__((noinline)) void allocator_find(void)
{
    for (size_t i = 0; !next[LAST_STANDARD]; i++) {
        void *found = dlsym(RTLD_NEXT, calls[i].name);
        const char *version = i == CALL_aligned_alloc ? "GLIBC_2.16" : "GLIBC_2.2.5";
        next[i] = (call *)(is_in_libc(found) ? dlvsym(RTLD_NEXT, calls[i].name, version) : found);
    }
}

/* A program that is not position-independent has a stub under the name of a function that it takes
 * the address of, so the first of that name may be no definition. */
enum obstacle allocator_obstacle(void)
{
    void *first = dlsym(RTLD_DEFAULT, "malloc");
    struct loaded_module module = dynamic_module_at(first);
    bool is_own = first != (void *)hook_malloc && dynamic_function(&module, "malloc");
    if (!is_own)
        module = dynamic_module_at((void *)next[CALL_malloc]);
    if (dynamic_function(&module, "__sanitizer_get_allocated_size"))
        return OBSTACLE_SANITIZER;
    return is_own ? OBSTACLE_OWN_MALLOC : OBSTACLE_NONE;
}

bool allocator_redirect(void)
{
    static struct redirection list[CALL_COUNT];
    struct loaded_module module = dynamic_module_at((void *)next[CALL_malloc]);
    bool is_libc = is_in_libc((void *)next[CALL_malloc]);
    size_t count = 0;
    for (size_t i = 0; i < (is_libc ? STANDARD_COUNT : CALL_COUNT); i++) {
        const Elf64_Sym *symbol =
            i < STANDARD_COUNT ? NULL : dynamic_function(&module, calls[i].name);
        if (symbol && ELF64_ST_TYPE(symbol->st_info) == STT_FUNC)
            next[i] = (call *)(module.bias + symbol->st_value);
        if (extent_holds(module.extent, (void *)next[i]))
            list[count++] = (struct redirection){(uintptr_t)next[i], (uintptr_t)calls[i].hook};
    }
    if (!is_libc)
        setup.allocator = module.extent;
    return count > 0 && redirect_calls(list, count);
}
