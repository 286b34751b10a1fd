#include "sources/linux/pt/held.h"

#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

bool held_stop_at_exec(void)
{
    /* Under Yama only ancestors may trace, and the stepper is a sibling. */
    prctl(PR_SET_PTRACER, getppid());
    return ptrace(PTRACE_TRACEME, 0, 0, 0) == 0;
}

/* Returns the signal that stopped it, or zero when it has ended, which is left for libuv to see. */
static int await_stop(pid_t child)
{
    siginfo_t news = {0};
    while (waitid(P_PID, (id_t)child, &news, WSTOPPED | WEXITED | WNOWAIT) != 0 && errno == EINTR)
        continue;
    return news.si_code == CLD_TRAPPED || news.si_code == CLD_STOPPED ? news.si_status : 0;
}

void held_hand_over(pid_t child)
{
    int number;
    while ((number = await_stop(child)) && number != SIGTRAP &&
           ptrace(PTRACE_CONT, child, 0, (long)number) == 0)
        continue;
    if (number && ptrace(PTRACE_DETACH, child, 0, (long)SIGSTOP) == 0)
        await_stop(child);
}
