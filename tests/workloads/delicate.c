/*
 * delicate - allocates in states where a tracer could do harm. Each prints the same traced as
 * alone.
 *
 *   delicate state            errno, dlerror, descriptors and floating-point flags, with traps on
 *   delicate loader           while another thread holds the loader's lock and waits for it
 *   delicate stopped          maps memory while a signal holds other threads wherever they were
 *   delicate coroutine        on a stack that ends at a guard page, in a made-up return address
 *   delicate clone            in children made without fork's handlers
 *   delicate confined         in a child that is forked under a filter with an allocator's calls
 *   delicate no-sockets PROGRAM...   runs that under a filter that kills for socket or getpid
 *   delicate overrun          writes one byte past a block, and frees it
 *   delicate listed PROGRAM   runs that for 2 s in a child, with execl
 *   delicate stack            prints how much of its stack each kind of call used
 */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>
#include <xmmintrin.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define ON(name, action)                                                                           \
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##name, 0, 1), BPF_STMT(BPF_RET | BPF_K, action)
#define ALLOW(name) ON(name, SECCOMP_RET_ALLOW)
#define LOAD_CALL BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr))

enum { PAGE_BYTES = 4096, BLOCK_BYTES = 100000, BLOCK_COUNT = 20, STACK_BYTES = 64 * 1024 };

static void *volatile latest;

static void *map_pages(size_t size)
{
    return mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

__attribute__((noinline)) static void keep_blocks(void)
{
    for (int i = 0; i < BLOCK_COUNT; i++)
        latest = malloc(BLOCK_BYTES);
}

static void show_state(void)
{
    const char *complaint = dlerror();
    unsigned strict = _MM_ROUND_UP; /* with no trap masked */
    _mm_setcsr(strict);
    errno = EDOM;
    keep_blocks();
    free(latest);
    munmap(map_pages(PAGE_BYTES), PAGE_BYTES);
    int error = errno;
    unsigned control = _mm_getcsr();
    _mm_setcsr(_MM_MASK_MASK);
    printf("errno %d, flags %x, next descriptor %d, dlerror %s, mallocx %d, new %d, y1 %d\n", error,
           control, dup(0), complaint ? complaint : "none", !!dlsym(RTLD_DEFAULT, "mallocx"),
           !!dlsym(RTLD_DEFAULT, "_Znwm"), !!dlsym(RTLD_DEFAULT, "y1"));
}

static sem_t is_held, is_done;

static int hold_loader(struct dl_phdr_info *module, size_t size, void *context)
{
    (void)module, (void)size, (void)context;
    sem_post(&is_held);
    sem_wait(&is_done);
    return 1;
}

static void *walk_modules(void *unused)
{
    dl_iterate_phdr(hold_loader, NULL);
    return unused;
}

static void allocate_beside_loader(void)
{
    pthread_t walker;
    pthread_create(&walker, NULL, walk_modules, NULL);
    sem_wait(&is_held);
    keep_blocks();
    sem_post(&is_done);
    pthread_join(walker, NULL);
}

static void wait_for_collector(int number)
{
    (void)number;
    sem_post(&is_held);
    while (sem_wait(&is_done) != 0)
        continue;
}

static _Noreturn void *map_for_ever(void *unused)
{
    for ((void)unused;;)
        munmap(map_pages(PAGE_BYTES), PAGE_BYTES);
}

/* As a garbage collector does. It stops once a round was held up, which a tracer's lock may do. */
static void map_while_stopped(void)
{
    pthread_t mutator;
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = wait_for_collector}, NULL);
    pthread_create(&mutator, NULL, map_for_ever, NULL);
    for (time_t end = time(NULL) + 2; time(NULL) < end; usleep(100)) {
        pthread_kill(mutator, SIGUSR1);
        sem_wait(&is_held);
        munmap(map_pages(PAGE_BYTES), PAGE_BYTES);
        sem_post(&is_done);
    }
}

/* The function before `stack_s_end` has a large frame at its last byte. */
void stack_s_end(void);
void run_on(void *stack_end, void (*function)(void));
__asm__(".text\n"
        "large_frame: .cfi_startproc\n sub $2048, %rsp\n .cfi_adjust_cfa_offset 2048\n"
        "  nop\n nop\n nop\n nop\n ud2\n .cfi_endproc\n"
        "stack_s_end: mov %rbx, %rsp\n pop %rbx\n ret\n"
        "run_on: push %rbx\n mov %rsp, %rbx\n mov %rdi, %rsp\n"
        "  lea stack_s_end(%rip), %rax\n push %rax\n jmp *%rsi\n");

static void allocate_on_coroutine(void)
{
    char *stack = map_pages(STACK_BYTES + PAGE_BYTES);
    mprotect(stack + STACK_BYTES, PAGE_BYTES, PROT_NONE);
    run_on(stack + STACK_BYTES, keep_blocks);
}

static void report_child(pid_t child)
{
    int status = -1;
    waitpid(child, &status, 0);
    printf("the child's status is %d\n", status);
}

/* What they do to their copies of the blocks is not the parent's. */
static void allocate_in_clones(void)
{
    keep_blocks();
    for (int i = 0; i < 2; i++) {
        pid_t child = i ? _Fork() : (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
        if (child == 0) {
            free(latest);
            keep_blocks();
            _exit(0);
        }
        report_child(child);
    }
}

static void confine(struct sock_filter *rules, size_t count)
{
    if (prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) != 0 ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){count, rules}) != 0)
        _exit(2);
}

static void fork_when_confined(void)
{
    struct sock_filter rules[] = {
        LOAD_CALL,         ALLOW(brk),
        ALLOW(mmap),       ALLOW(munmap),
        ALLOW(clone),      ALLOW(wait4),
        ALLOW(exit_group), ALLOW(set_robust_list),
        ALLOW(write),      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS)};
    puts("confining");
    fflush(stdout);
    confine(rules, COUNT_OF(rules));
    pid_t child = fork();
    if (child == 0) {
        keep_blocks();
        latest = map_pages(PAGE_BYTES);
        _exit(0);
    }
    report_child(child);
}

static void run_without_sockets(char **command)
{
    struct sock_filter rules[] = {LOAD_CALL, ON(socket, SECCOMP_RET_KILL_PROCESS),
                                  ON(getpid, SECCOMP_RET_KILL_PROCESS),
                                  BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    confine(rules, COUNT_OF(rules));
    execv(command[0], command);
    _exit(2);
}

/* glibc reads a wrong guard byte as a distance back to the right one, which depends on the block's
 * address. A distance that leads out of the block is sure to be caught. */
static void overrun_block(void)
{
    latest = calloc(10, 1);
    volatile unsigned char *guard = (unsigned char *)latest + 10;
    *guard = *guard == 0xff ? 0xfe : 0xff;
    free(latest);
}

static int run_listed(const char *path)
{
    pid_t child = fork();
    if (child == 0)
        _exit(execl(path, path, "2", (char *)NULL));
    report_child(child);
    return 0;
}

static void call_malloc(void)
{
    latest = malloc(BLOCK_BYTES);
}

static void call_realloc(void)
{
    latest = realloc(latest, 2 * (size_t)BLOCK_BYTES);
}

static void call_free(void)
{
    free(latest);
}

static void call_mmap(void)
{
    munmap(map_pages(PAGE_BYTES), PAGE_BYTES);
}

/* Each runs from a call site that is new, which is when a tracer has the most to do. */
static void measure_stack(void)
{
    static void (*const calls[])(void) = {call_malloc, call_realloc, call_free, call_mmap};
    static unsigned char stack[STACK_BYTES];
    static ucontext_t coroutine, back;
    static volatile size_t i;
    for (i = 0; i < COUNT_OF(calls); i++) {
        memset(stack, 0xa5, sizeof stack);
        getcontext(&coroutine);
        coroutine.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
        coroutine.uc_link = &back;
        makecontext(&coroutine, calls[i], 0);
        swapcontext(&back, &coroutine);
        size_t unused = 0;
        while (stack[unused] == 0xa5)
            unused++;
        printf("stack_bytes=%zu\n", sizeof stack - unused);
    }
}

int main(int count, char **words)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } modes[] = {{"state", show_state},          {"loader", allocate_beside_loader},
                 {"stopped", map_while_stopped}, {"coroutine", allocate_on_coroutine},
                 {"clone", allocate_in_clones},  {"confined", fork_when_confined},
                 {"overrun", overrun_block},     {"stack", measure_stack}};
    sem_init(&is_held, 0, 0);
    sem_init(&is_done, 0, 0);
    if (count > 2 && strcmp(words[1], "no-sockets") == 0)
        run_without_sockets(words + 2);
    if (count == 3 && strcmp(words[1], "listed") == 0)
        return run_listed(words[2]);
    for (size_t i = 0; count == 2 && i < COUNT_OF(modes); i++) {
        if (strcmp(words[1], modes[i].name) == 0) {
            modes[i].run();
            return puts("done") < 0;
        }
    }
    return 2;
}
