/* A program is quiet for 4 s and then allocates as fast as it can. It prints the CPU time of a
 * malloc and free for each second: about 12 ns alone, and 5,000 or more under probes.
 *
 * Run:   attach with --collect heap --pid in its first 4 s, in two ways:
 *        1. with it at nice 8, pinned to the same CPU as a spinning process;
 *        2. from the monitor, which is then suspended with Ctrl-Z.
 *        With any argument it is never quiet, and goes on for ten minutes.
 *
 * Right answer: both ways the probes go within about 2 s, and the time returns to that alone.
 */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static void *volatile latest;

static double seconds(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

int main(int count, char **words)
{
    (void)words;
    for (int i = 0; count == 1 && i < 40; i++, usleep(100000))
        free(latest = malloc(99));
    for (int second = 0; second < (count == 1 ? 16 : 600); second++) {
        double end = seconds(CLOCK_MONOTONIC) + 1, start = seconds(CLOCK_THREAD_CPUTIME_ID);
        long pairs = 0;
        while (seconds(CLOCK_MONOTONIC) < end)
            for (int i = 0; i < 1000; i++, pairs++)
                free(latest = malloc(99));
        printf("%.0f ns\n", (seconds(CLOCK_THREAD_CPUTIME_ID) - start) * 1e9 / (double)pairs);
        fflush(stdout);
    }
}
