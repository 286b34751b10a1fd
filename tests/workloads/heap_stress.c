/*
 * heap_stress SEED ROUNDS - threads that allocate, map, fork, load libraries and start other
 * threads in a seeded order, under a hail of signals whose handler maps memory. Prints a checksum
 * of it all.
 */
#include <dlfcn.h>
#include <errno.h>
#include <iconv.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

enum { THREAD_COUNT = 4, SLOT_COUNT = 64, PAGE_BYTES = 4096 };

struct worker {
    uint64_t random, checksum;
    long rounds;
    unsigned char *slots[SLOT_COUNT];
};

static uint64_t next_random(struct worker *worker)
{
    worker->random = worker->random * 6364136223846793005u + 1442695040888963407u;
    return worker->random >> 33;
}

static void map_briefly(size_t size)
{
    char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memory[0] = 1;
    munmap(mremap(memory, size, 2 * size, MREMAP_MAYMOVE), 2 * size);
}

static void on_signal(int number)
{
    int error = errno;
    map_briefly((size_t)number * PAGE_BYTES);
    errno = error;
}

/* The depth makes new stacks. */
__attribute__((noinline)) static void replace_block(struct worker *worker, uint64_t depth)
{
    if (depth > 0) {
        replace_block(worker, depth - 1);
        worker->checksum++;
        return;
    }
    unsigned char **slot = &worker->slots[next_random(worker) % SLOT_COUNT];
    size_t size = 1 + next_random(worker) % 70000;
    worker->checksum = worker->checksum * 31 + (*slot ? **slot : 0);
    if (next_random(worker) % 2) {
        free(*slot);
        *slot = NULL;
    }
    unsigned char *block = realloc(*slot, size);
    if (!block)
        abort();
    *slot = memset(block, (int)size, size);
}

static void *allocate_briefly(void *worker)
{
    for (int i = 0; i < 8; i++)
        replace_block(worker, next_random(worker) % 30);
    return NULL;
}

static void run_child(struct worker *worker)
{
    int status = -1;
    pid_t child = fork();
    if (child == 0) {
        allocate_briefly(worker);
        map_briefly(PAGE_BYTES);
        if (next_random(worker) % 8 == 0)
            execv("/bin/true", (char *[]){"true", NULL});
        _exit((int)(worker->checksum % 100));
    }
    waitpid(child, &status, 0);
    worker->checksum += (unsigned)status;
}

/* Both allocate from code that is then unloaded. The C library unloads its converters itself. */
static void use_library(struct worker *worker)
{
    static const char *const encodings[] = {"UTF-16", "KOI8-R", "UTF-7", "ISO-8859-2", "UTF-32"};
    void *library = dlopen("libz.so.1", RTLD_NOW);
    int (*compress)(void *, unsigned long *, const void *, unsigned long) =
        dlsym(library, "compress");
    char packed[64];
    unsigned long size = sizeof packed;
    worker->checksum += (unsigned)compress(packed, &size, "waketop", 7) + size;
    dlclose(library);
    iconv_t converter = iconv_open(encodings[next_random(worker) % 5], "UTF-8");
    worker->checksum += (intptr_t)converter != -1 && iconv_close(converter) == 0;
}

static void *work(void *context)
{
    struct worker *worker = context;
    pthread_t helper;
    for (long round = 0; round < worker->rounds; round++) {
        uint64_t choice = next_random(worker) % 100;
        if (choice < 2) {
            run_child(worker);
        } else if (choice < 5) {
            use_library(worker);
        } else if (choice < 8) {
            pthread_create(&helper, NULL, allocate_briefly, worker);
            pthread_join(helper, NULL);
        } else if (choice < 20) {
            map_briefly((1 + next_random(worker) % 16) * PAGE_BYTES);
        } else {
            replace_block(worker, next_random(worker) % 30);
        }
    }
    for (size_t i = 0; i < SLOT_COUNT; i++)
        free(worker->slots[i]);
    return NULL;
}

int main(int count, char **words)
{
    static struct worker workers[THREAD_COUNT];
    pthread_t threads[THREAD_COUNT];
    sigset_t alarms;
    uint64_t checksum = 0;
    if (count != 3)
        return 2;
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_RESTART}, NULL);
    for (size_t i = 0; i < THREAD_COUNT; i++) {
        workers[i].random = strtoull(words[1], NULL, 10) * THREAD_COUNT + i;
        workers[i].rounds = strtol(words[2], NULL, 10);
        pthread_create(&threads[i], NULL, work, &workers[i]);
    }
    sigemptyset(&alarms);
    sigaddset(&alarms, SIGALRM);
    pthread_sigmask(SIG_BLOCK, &alarms, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 500}, {0, 500}}, NULL);
    for (size_t i = 0; i < THREAD_COUNT; i++) {
        pthread_join(threads[i], NULL);
        checksum = checksum * 31 + workers[i].checksum;
    }
    printf("checksum %llx\n", (unsigned long long)checksum);
}
