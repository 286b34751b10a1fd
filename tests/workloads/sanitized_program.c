/* A program built with gcc's AddressSanitizer, as debug builds often are. Its runtime refuses to
 * start when another library is preloaded ahead of it.
 *
 * Right answer: the program runs to its end, prints "done" and exits with 0, as it does alone.
 * keep_sample holds 8,000,000 bytes, or else waketop says why this program cannot be traced.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void *volatile samples[400];

__attribute__((noinline)) static void keep_sample(int at)
{
    samples[at] = malloc(20000);
    memset(samples[at], 1, 20000);
}

int main(void)
{
    for (int i = 0; i < 400; i++) {
        keep_sample(i);
        usleep(10000);
    }
    puts("done");
}
