/*
 * allocators - each way of allocating, from a function of its own that keeps a known size.
 *
 *   allocators            the whole malloc family, in threads, a forked child and a new program
 *   allocators wait       the family alone, once standard input has ended
 *   allocators stacks     more different call stacks than waketop has room for
 *   allocators frames     one block from under each unusual kind of frame
 *   allocators threads N  N threads that allocate flat out from one stack; prints their CPU time
 *   allocators scribble PATH   overwrites the memory that it shares with waketop, for a few seconds
 */
#include <alloca.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#include "sources/linux/heap/preload/shared.h"

#if defined(__clang__)
#define KEEP_FRAME __attribute__((noinline))
#else
#define KEEP_FRAME __attribute__((noipa))
#endif

enum {
    THREAD_COUNT = 4,
    ROUNDS = 20000,
    STACK_BITS = 18,
    BUSY_ROUNDS = 1000 * 1000,
    BUSY_SLOTS = 256
};

static void *volatile kept;

/* NOLINTBEGIN(clang-analyzer-unix.Malloc): leaking is the point */
#define KEEPER(name, expression)                                                                   \
    KEEP_FRAME static void keep_##name(void)                                                       \
    {                                                                                              \
        kept = (expression);                                                                       \
    }
KEEPER(malloc, malloc(1001))
KEEPER(calloc, calloc(2, 501))
KEEPER(seed, malloc(10))
KEEPER(realloc, realloc(kept, 1000003))
KEEPER(reallocarray, reallocarray(NULL, 4, 251))
KEEPER(memalign, memalign(64, 1005))
KEEPER(aligned_alloc, aligned_alloc(16, 1008))
KEEPER(valloc, valloc(1009))
KEEPER(strdup, strdup((const char *)kept))
KEEPER(in_child, malloc(2001))
KEEPER(after_exec, malloc(3001))
KEEPER(under_frame, malloc(100))

KEEP_FRAME static void keep_posix_memalign(void)
{
    void *block = NULL;
    if (posix_memalign(&block, 64, 1006) != 0)
        abort();
    kept = block;
}

KEEP_FRAME static void fail_to_grow(void)
{
    static volatile size_t too_much = SIZE_MAX / 2;
    if (realloc(kept, too_much))
        abort();
}

static void use_family(void)
{
    keep_malloc();
    fail_to_grow();
    keep_calloc();
    keep_seed();
    keep_realloc();
    keep_reallocarray();
    keep_memalign();
    keep_aligned_alloc();
    keep_posix_memalign();
    keep_valloc();
    kept = "twelve bytes";
    keep_strdup();
}

/* Each block is freed by whichever thread comes next. */
KEEP_FRAME static void *pass_blocks(void *unused)
{
    static void *_Atomic passed;
    for (int round = 0; round < ROUNDS; round++)
        free(atomic_exchange(&passed, malloc(48)));
    free(atomic_exchange(&passed, NULL));
    return unused;
}

static int use_threads_and_children(char *program)
{
    pthread_t threads[THREAD_COUNT];
    int failures = 0, status;
    for (size_t i = 0; i < THREAD_COUNT; i++)
        pthread_create(&threads[i], NULL, pass_blocks, NULL);
    for (int runs_another = 0; runs_another < 2; runs_another++) {
        pid_t child = fork();
        if (child == 0 && runs_another)
            execv("/proc/self/exe", (char *[]){program, "again", NULL});
        if (child == 0) {
            free(kept); /* the parent's, which it must go on holding */
            keep_in_child();
            _exit(runs_another);
        }
        failures += waitpid(child, &status, 0) != child || status != 0;
    }
    for (size_t i = 0; i < THREAD_COUNT; i++)
        pthread_join(threads[i], NULL);
    return failures;
}

KEEP_FRAME static void branch(unsigned path, int depth)
{
    static volatile int turns[2] __attribute__((unused));
    if (depth == 0) {
        kept = malloc(8);
    } else if (path & 1) {
        branch(path >> 1, depth - 1);
        turns[1] = 1;
    } else {
        turns[0] = depth;
        branch(path / 2, depth - 1);
        __asm__ volatile("" ::: "memory");
    }
}

#define UNDER(name, declaration)                                                                   \
    KEEP_FRAME static void under_##name(int size)                                                  \
    {                                                                                              \
        declaration;                                                                               \
        keep_under_frame();                                                                        \
        __asm__ volatile("" : : "r"(room), "r"(size) : "memory");                                  \
    }
UNDER(alloca, char *room = alloca((size_t)size))
UNDER(large, char room[200 * 1000])
UNDER(huge, char room[5 * 1000 * 1000])
UNDER(aligned, _Alignas(256) char room[256])
UNDER(aligned_alloca, _Alignas(256) char fixed[256]; char *room = alloca((size_t)size);
      __asm__ volatile(""
                       :
                       : "r"(fixed)))
UNDER(signal, char *room = NULL)

static void on_coroutine(void)
{
    under_alloca(64);
    kept = NULL;
}

/* The second round has rules to remember, and frames of other sizes. */
KEEP_FRAME static void use_frames(void)
{
    static char stack[256 * 1024];
    static ucontext_t coroutine, back;
    static volatile int size;
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = under_signal}, NULL);
    for (size = 1000; size <= 2000; size += 1000) {
        under_alloca(size);
        under_large(size);
        under_huge(size);
        under_aligned(size);
        under_aligned_alloca(size);
        raise(SIGUSR1);
        getcontext(&coroutine);
        coroutine.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
        coroutine.uc_link = &back;
        makecontext(&coroutine, on_coroutine, 0);
        swapcontext(&back, &coroutine);
    }
}

KEEP_FRAME static size_t busy_size(size_t rounds_left)
{
    return rounds_left < BUSY_SLOTS ? 100 : 16 + rounds_left * 7919 % 1009;
}

/* Ends with a block of 100 bytes in each of its slots. */
KEEP_FRAME static void *allocate_busily(void *unused)
{
    void *volatile slots[BUSY_SLOTS] = {0};
    for (size_t left = BUSY_ROUNDS; left-- > 0;) {
        free(slots[left % BUSY_SLOTS]);
        slots[left % BUSY_SLOTS] = malloc(busy_size(left));
    }
    return unused;
}

static int use_busy_threads(long count)
{
    pthread_t threads[64];
    if (count < 1 || count > 64)
        return 2;
    for (long i = 0; i < count; i++)
        pthread_create(&threads[i], NULL, allocate_busily, NULL);
    for (long i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    printf("cpu_seconds=%.3f\n", (double)clock() / CLOCKS_PER_SEC);
    return 0;
}
/* NOLINTEND(clang-analyzer-unix.Malloc) */

static struct shared_arena *find_arena(void)
{
    char line[512];
    uintptr_t start = 0;
    FILE *maps = fopen("/proc/self/maps", "re");
    while (maps && !start && fgets(line, sizeof line, maps))
        start = strstr(line, "waketop-heap (deleted)") ? strtoull(line, NULL, 16) : 0;
    if (maps)
        fclose(maps);
    return (struct shared_arena *)start;
}

static uint64_t next_random(void)
{
    static uint64_t state = 88172645463325252u;
    state ^= state << 13;
    state ^= state >> 7;
    state ^= state << 17;
    return state;
}

static uint64_t any_size(void)
{
    return next_random() >> next_random() % 64;
}

static void scribble_record(union shared_unit *unit, const char *path)
{
    for (size_t i = 0; i < UNIT_BYTES; i += sizeof(uint64_t))
        memcpy(unit->bytes + i, &(uint64_t){any_size()}, sizeof(uint64_t));
    struct shared_record record = {next_random() % 6, next_random() % 8 ? 1 : any_size()};
    memcpy(unit, &record, sizeof record);
    if (record.kind == RECORD_BLOCKS || record.kind == RECORD_MAPPER)
        ((struct shared_stack *)unit)->depth = next_random() % 4 ? next_random() % 12 : any_size();
    if (record.kind == RECORD_MAPPING)
        ((struct shared_mapping *)unit)->stack = next_random() % 256;
    if (record.kind == RECORD_MODULE && next_random() % 2)
        strncpy(((struct shared_module *)unit)->path, path, UNIT_BYTES);
}

/* Sizes of every magnitude, so that some pass each check. Modules and programs are `path`. */
static int scribble(const char *path)
{
    enum { PIECES = 8 };
    struct shared_arena *arena = find_arena();
    for (time_t end = time(NULL) + 3; arena && time(NULL) < end;) {
        for (size_t i = 0; i < PIECES * PIECE_UNITS; i++)
            if (i % PIECE_UNITS != 0)
                scribble_record(&arena->units[i], path);
        for (size_t i = 0; i < PIECES; i++) {
            struct shared_piece *piece = &arena->units[i * PIECE_UNITS].piece;
            piece->used_units = UINT32_MAX;
            piece->next = i + 1 < PIECES ? i + 2 : any_size();
            piece->process.began_ns = next_random();
            piece->process.tracer_bytes = any_size();
            piece->process.lacks = UINT32_MAX;
        }
        struct exec_note *note = &arena->exec_notes[++arena->exec_count % EXEC_NOTE_COUNT];
        *note = (struct exec_note){arena->exec_count, getpid(), any_size(), 0, 0, ""};
        strncpy(note->path, path, sizeof note->path - 1);
        memset(arena->name, '\x1b', sizeof arena->name);
        memset(arena->folder, '\x1b', sizeof arena->folder);
        nanosleep(&(struct timespec){0, 100000}, NULL);
    }
    _exit(!arena);
}

int main(int count, char **arguments)
{
    const char *mode = count > 1 ? arguments[1] : "";
    if (strcmp(mode, "scribble") == 0 && count == 3)
        return scribble(arguments[2]);
    if (strcmp(mode, "threads") == 0 && count == 3)
        return use_busy_threads(strtol(arguments[2], NULL, 10));
    if (strcmp(mode, "again") == 0) {
        keep_after_exec();
    } else if (strcmp(mode, "frames") == 0) {
        use_frames();
    } else if (strcmp(mode, "stacks") == 0) {
        for (unsigned path = 0; path < 1u << STACK_BITS; path++)
            branch(path, STACK_BITS);
    } else {
        while (mode[0] && read(STDIN_FILENO, &(char){0}, 1) > 0)
            continue;
        use_family();
        return mode[0] ? 0 : use_threads_and_children(arguments[0]);
    }
    return 0;
}
