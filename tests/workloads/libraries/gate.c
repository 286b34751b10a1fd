/* Preloaded, it holds a program back before main until its standard input ends, so that whatever
 * attaches meanwhile sees every allocation. It first writes one byte to say that it waits. */
#include <stdlib.h>
#include <unistd.h>

__attribute__((constructor)) static void wait_at_gate(void)
{
    char byte = '\n';
    unsetenv("LD_PRELOAD");
    if (write(STDOUT_FILENO, &byte, 1) == 1)
        while (read(STDIN_FILENO, &byte, 1) > 0)
            continue;
}
