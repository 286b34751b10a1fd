/* A thread has the smallest stack that glibc allows, 16 KiB, and allocates while an 8 KiB buffer
 * is on it. The tracer runs on that same stack.
 * An argument sets another size for the buffer, in bytes.
 *
 * Right answer: it prints "done" and exits with 0, as it does alone, and keep_line holds about
 * 5,000,000 bytes.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static size_t buffer_bytes = 8 * 1024;
static char *volatile latest;

__attribute__((noinline)) static void keep_line(const char *line)
{
    latest = malloc(50000);
    memcpy(latest, line, strlen(line) + 1);
}

static void *read_lines(void *unused)
{
    char buffer[buffer_bytes];
    memset(buffer, 0, sizeof buffer);
    for (int i = 0; i < 100; i++)
        keep_line(buffer);
    return unused;
}

int main(int count, char **words)
{
    pthread_attr_t small;
    pthread_t reader;
    if (count > 1)
        buffer_bytes = strtoul(words[1], NULL, 10);
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 16 * 1024);
    if (pthread_create(&reader, &small, read_lines, NULL) != 0)
        return 2;
    pthread_join(reader, NULL);
    puts("done");
}
