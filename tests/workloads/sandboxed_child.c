/* A forked worker confines itself with seccomp before it handles any input: it may manage its
 * memory, sleep, write and exit, and any other system call kills it. Then it allocates.
 *
 * Right answer: it prints "the worker finished" and exits with 0, as it does alone. Tracing must
 * not kill the worker. Ideally keep_frame is shown with about 4,000,000 bytes.
 */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define ALLOW(name)                                                                                \
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##name, 0, 1),                                         \
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)

static void confine(void)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        ALLOW(brk),
        ALLOW(mmap),
        ALLOW(munmap),
        ALLOW(mremap),
        ALLOW(mprotect),
        ALLOW(madvise),
        ALLOW(getrandom),
        ALLOW(futex),
        ALLOW(clock_gettime),
        ALLOW(clock_nanosleep),
        ALLOW(write),
        ALLOW(exit_group),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
    };
    struct sock_fprog program = {sizeof rules / sizeof *rules, rules};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) != 0)
        _exit(2);
}

static void *volatile latest;

__attribute__((noinline)) static void keep_frame(void)
{
    latest = malloc(20000);
    memset(latest, 1, 20000);
}

int main(void)
{
    int status;
    if (fork() == 0) {
        confine();
        for (int i = 0; i < 200; i++) {
            keep_frame();
            usleep(10000);
        }
        _exit(0);
    }
    wait(&status);
    if (WIFSIGNALED(status))
        printf("the worker was killed: %s\n", strsignal(WTERMSIG(status)));
    else
        puts(status == 0 ? "the worker finished" : "the worker could not confine itself");
    return status != 0;
}
