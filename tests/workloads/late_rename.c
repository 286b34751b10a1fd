/* A pooled worker waits under one name, takes another when it is given a job, and then leaks.
 *
 * Right answer: the growing process is listed as resize-images, the name that ps shows for all the
 * time in which it grows, and not as spare-worker.
 */
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

static void *volatile latest;

int main(void)
{
    prctl(PR_SET_NAME, "spare-worker");
    sleep(4);
    prctl(PR_SET_NAME, "resize-images");
    for (int i = 0; i < 600; i++) {
        latest = malloc(20000);
        memset(latest, 1, 20000);
        usleep(10000);
    }
}
