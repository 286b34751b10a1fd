/* A server starts a thread for each request, fifty a second, and each lives for microseconds.
 *
 * Run:   ./thread_per_request leak & sleep 1; sudo waketop report -d 4s --collect heap --pid $!
 *        The same with `clean`, where each thread frees what main gave it.
 *
 * Right answer: with `leak`, handle grows by nearly 5 MB a second, or that growth is shown as
 * untraced, with the reason. With `clean`, nothing grows. An empty heap called exact is wrong.
 */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void *volatile latest;

static void *handle(void *request)
{
    if (request)
        free(request);
    else
        memset(latest = malloc(100000), 1, 100000);
    return NULL;
}

int main(int count, char **words)
{
    int is_clean = count > 1 && strcmp(words[1], "clean") == 0;
    for (int i = 0; i < 600; i++) {
        pthread_t thread;
        pthread_create(&thread, NULL, handle, is_clean ? malloc(16 + (size_t)i) : NULL);
        pthread_join(thread, NULL);
        usleep(20000);
    }
}
