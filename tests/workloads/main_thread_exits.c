/* The main thread ends with pthread_exit, and a worker goes on and leaks. Linux then shows the
 * process as a zombie, and /proc/PID/statm, maps and exe are empty; /proc/PID/task/TID has them.
 *
 * Right answer: the process is listed as growing steadily by nearly 2 MB a second. When traced,
 * keep_job is named. Over the whole run it holds 600 blocks of 20,000 bytes.
 */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void *volatile latest;

__attribute__((noinline)) static void keep_job(void)
{
    latest = malloc(20000);
    memset(latest, 1, 20000);
}

static void *work(void *unused)
{
    for (int i = 0; i < 600; i++) {
        usleep(10000);
        keep_job();
    }
    return unused;
}

int main(void)
{
    pthread_t worker;
    pthread_create(&worker, NULL, work, NULL);
    pthread_exit(NULL);
}
