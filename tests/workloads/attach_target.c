/*
 * attach_target - what a process may do after something has attached to it.
 *
 *   attach_target crowd      200 threads at once, which each keep 1,000 bytes in keep_share
 *   attach_target confined   confines itself with seccomp, and keeps 100 blocks of 1,000 bytes
 *   attach_target fork       a child keeps blocks that are not the parent's, which keeps one
 *   attach_target exec       keeps one block, and goes on as a program that keeps 100
 *   attach_target mappings   maps memory in each way, writes a line, and waits to be killed
 */
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#if defined(__clang__)
#define KEEP_FRAME __attribute__((noinline))
#else
#define KEEP_FRAME __attribute__((noipa))
#endif
#define ALLOW(name)                                                                                \
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##name, 0, 1),                                         \
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)
#define PAGES(count) ((size_t)(count)*4096)

enum { CROWD_COUNT = 200 };

static void *volatile kept;

KEEP_FRAME static void keep_share(int count)
{
    while (count-- > 0)
        kept = malloc(1000);
}

static void *join_crowd(void *barrier)
{
    pthread_barrier_wait(barrier);
    keep_share(1);
    pthread_barrier_wait(barrier);
    return NULL;
}

static int use_crowd(void)
{
    pthread_t threads[CROWD_COUNT];
    pthread_barrier_t barrier;
    pthread_barrier_init(&barrier, NULL, CROWD_COUNT);
    for (size_t i = 0; i < CROWD_COUNT; i++)
        if (pthread_create(&threads[i], NULL, join_crowd, &barrier) != 0)
            return 1;
    for (size_t i = 0; i < CROWD_COUNT; i++)
        pthread_join(threads[i], NULL);
    return 0;
}

static int use_confinement(void)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)), ALLOW(brk),
        ALLOW(getrandom), ALLOW(exit_group), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS)};
    struct sock_fprog filter = {sizeof rules / sizeof *rules, rules};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) != 0)
        return 1;
    keep_share(100);
    return 0;
}

static int use_child(void)
{
    int status = 1;
    keep_share(1);
    if (fork() == 0) {
        free(kept);
        keep_share(100);
        _exit(0);
    }
    wait(&status);
    return status != 0;
}

static char *fill(char *start, size_t size_bytes)
{
    return start == MAP_FAILED ? (abort(), start) : memset(start, 1, size_bytes);
}

#define MAP(pages, flags)                                                                          \
    mmap(NULL, PAGES(pages), PROT_READ | PROT_WRITE, MAP_ANONYMOUS | (flags), -1, 0)
#define MAPPER(name, ...)                                                                          \
    KEEP_FRAME static void map_##name(void)                                                        \
    {                                                                                              \
        __VA_ARGS__;                                                                               \
        __asm__ volatile("" ::: "memory");                                                         \
    }
MAPPER(sparse, fill(MAP(100, MAP_PRIVATE), PAGES(3)))
MAPPER(shared, fill(MAP(5, MAP_SHARED), PAGES(5)))
MAPPER(holed, munmap(fill(MAP(10, MAP_PRIVATE), PAGES(10)) + PAGES(2), PAGES(3)))
MAPPER(returned, munmap(fill(MAP(9, MAP_PRIVATE), PAGES(9)), PAGES(9)))
MAPPER(seed, kept = fill(MAP(2, MAP_PRIVATE), PAGES(2)))
MAPPER(grown, kept = fill(mremap(kept, PAGES(2), PAGES(40), MREMAP_MAYMOVE), PAGES(40)))
MAPPER(not_grown, if (mremap(kept, PAGES(40), (size_t)1 << 60, 0) != MAP_FAILED) abort())
MAPPER(covered, kept = fill(MAP(12, MAP_PRIVATE), PAGES(12)))
MAPPER(file, fill(mmap(kept, PAGES(1), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_FIXED,
                       open("/proc/self/exe", O_RDONLY | O_CLOEXEC), 0),
                  PAGES(1)))
MAPPER(by_malloc, kept = fill(malloc(PAGES(1000)), PAGES(1000)))

static int use_mappings(void)
{
    map_sparse();
    map_shared();
    map_holed();
    map_returned();
    map_seed();
    map_grown();
    map_not_grown();
    map_covered();
    map_file();
    map_by_malloc();
    return write(STDOUT_FILENO, "\n", 1) != 1 || pause();
}

int main(int count, char **arguments)
{
    const char *mode = count > 1 ? arguments[1] : "";
    if (strcmp(mode, "crowd") == 0)
        return use_crowd();
    if (strcmp(mode, "confined") == 0)
        return use_confinement();
    if (strcmp(mode, "fork") == 0)
        return use_child();
    if (strcmp(mode, "mappings") == 0)
        return use_mappings();
    if (strcmp(mode, "exec") == 0) {
        keep_share(1);
        return execv("/proc/self/exe", (char *[]){arguments[0], NULL});
    }
    keep_share(100);
    return 0;
}
