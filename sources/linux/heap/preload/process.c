#include "sources/linux/heap/preload/process.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { LOCK_TIMEOUT_S = 2 };

struct own_process process;
PER_THREAD bool is_inside;

static uint32_t pid;

uint32_t process_id(void)
{
    return pid;
}

/* The only thread has the process's id, which the C library knows without asking the kernel, and
 * builds into the name of the thread's clock. */
void process_learn_id(void)
{
    clockid_t clock;
    pid = pthread_getcpuclockid(pthread_self(), &clock) == 0 ? (uint32_t)~clock >> 3 : 0;
}

/* The fine clock takes a system call on some machines, and this one on none. */
uint64_t process_coarse_now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return (uint64_t)(now.tv_sec * NS_PER_S + now.tv_nsec);
}

/* After one wait in vain, calls that keep finding that lock held do not wait again. */
bool process_wait_for_lock(pthread_mutex_t *lock)
{
    static pthread_mutex_t *_Atomic stuck;
    static _Atomic uint64_t stuck_ns;
    uint64_t now_ns = process_coarse_now_ns();
    struct timespec until = {(time_t)(now_ns / NS_PER_S) + LOCK_TIMEOUT_S,
                             (long)(now_ns % NS_PER_S)};
    bool is_stuck = lock == stuck && now_ns - stuck_ns < (uint64_t)(LOCK_TIMEOUT_S * NS_PER_S);
    if (!is_stuck && pthread_mutex_clocklock(lock, CLOCK_MONOTONIC, &until) == 0)
        return true;
    stuck_ns = process_coarse_now_ns();
    stuck = lock;
    if (process.shared)
        process.shared->lacks |= LACKS_TURN;
    return false;
}

/* Past our own hooks. */
void *process_renew_memory(void *old, size_t old_size, size_t size)
{
    if (old)
        syscall(SYS_munmap, old, old_size);
    if (size == 0)
        return NULL;
    void *memory = (void *)syscall(SYS_mmap, NULL, size, PROT_READ | PROT_WRITE,
                                   MAP_PRIVATE | MAP_ANONYMOUS, -1L, 0L);
    return memory == MAP_FAILED ? NULL : memory;
}
