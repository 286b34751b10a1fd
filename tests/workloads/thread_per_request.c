/* A server starts a thread for each request, fifty a second, and each lives for microseconds.
 *
 * Run:   ./thread_per_request leak & sleep 1; sudo waketop report -d 4s --collect heap --pid $!
 *        The same with `clean`, where each thread frees what main gave it. A second
 *        argument sets another number of requests than 600.
 *
 * Right answer: with `leak`, handle keeps 100,000 bytes of each request. With `clean`, nothing
 * grows.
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
    long requests = count > 2 ? strtol(words[2], NULL, 10) : 600;
    for (long i = 0; i < requests; i++) {
        pthread_t thread;
        pthread_create(&thread, NULL, handle, is_clean ? malloc(16 + (size_t)i) : NULL);
        pthread_join(thread, NULL);
        usleep(20000);
    }
}
