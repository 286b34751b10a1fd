/* A program unpacks a library into a temporary file, loads it and deletes the file, as Java and
 * self-extracting programs do. The library leaks.
 *
 * Build: gcc -O1 -g -DLIBRARY -shared -fPIC unpacked_library.c -o codec.so
 *        gcc -O1 -g unpacked_library.c -o unpacked_library
 * Run:   waketop report --collect heap --heap-sample 0 -- ./unpacked_library
 *
 * Right answer: decode_block < main holds 400 blocks of 20,000 bytes. The name is in the library's
 * dynamic symbols, which stay in memory, and root can open the file through /proc/PID/map_files.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
#include <unistd.h>

#ifdef LIBRARY
static void *volatile latest;

void decode_block(void)
{
    latest = malloc(20000);
    memset(latest, 1, 20000);
}
#else
int main(void)
{
    char path[] = "/tmp/codec-XXXXXX";
    int packed = open("codec.so", O_RDONLY), unpacked = mkstemp(path);
    if (sendfile(unpacked, packed, NULL, 1 << 30) <= 0)
        return 1;
    close(unpacked);
    void *library = dlopen(path, RTLD_NOW);
    unlink(path);
    if (!library)
        return 1;
    void (*decode_block)(void) = (void (*)(void))dlsym(library, "decode_block");
    for (int i = 0; i < 400; i++) {
        decode_block();
        usleep(10000);
    }
}
#endif
