/* A program leaks shared anonymous mappings, which its private memory does not count.
 *
 * Right answer: it is listed as growing by about 6 MB a second, in shared memory. `flat` is wrong.
 */
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

int main(void)
{
    for (int i = 0; i < 600; i++, usleep(10000))
        memset(mmap(NULL, 65536, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0), 1,
               65536);
}
