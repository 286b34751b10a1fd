/* jemalloc is linked in, and the program grows one of its blocks with the C library's reallocarray.
 *
 * Right answer: it prints "done" and exits with 0, as it does alone.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int main(void)
{
    char *text = memcpy(malloc(100), "done", sizeof "done");
    puts(reallocarray(text, 100, 100));
}
