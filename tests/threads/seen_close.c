/* libuv closes files through syscall(), which ThreadSanitizer does not watch. It would miss a close
 * that races with a read. And when openat, which it does not watch either, gave the same number to
 * another thread, it would report a race between two different files. */
#include <dlfcn.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

typedef long system_call(long number, ...);

static system_call *next_syscall(void)
{
    /* Relaxed, since an order between the callers would hide their races. */
    static system_call *_Atomic known;
    system_call *next = atomic_load_explicit(&known, memory_order_relaxed);
    if (!next) {
        next = (system_call *)dlsym(RTLD_NEXT, "syscall");
        atomic_store_explicit(&known, next, memory_order_relaxed);
    }
    return next;
}

/* Like the C library's, it takes six words however many were passed. A test may define its own. */
__attribute__((weak)) long syscall(long number, ...)
{
    long words[6];
    va_list arguments;
    va_start(arguments, number);
    for (size_t i = 0; i < sizeof words / sizeof *words; i++)
        words[i] = va_arg(arguments, long);
    va_end(arguments);
    if (number == SYS_close)
        return close((int)words[0]);
    return next_syscall()(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}
