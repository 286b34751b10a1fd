/*
 * mappers - each way of mapping memory, from a function of its own that keeps a known number of
 * pages resident. It ends when standard input does.
 */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define PAGES(count) ((size_t)(count)*4096)
#define MAPPER __attribute__((noinline)) static void
#define MAP(count, rights, flags) mmap(NULL, PAGES(count), rights, MAP_ANONYMOUS | (flags), -1, 0)
#define MAP_PLAIN(count) MAP(count, PROT_READ | PROT_WRITE, MAP_PRIVATE)

static void *volatile latest;

static char *fill(void *start, size_t count)
{
    return memset(start, 1, PAGES(count));
}

MAPPER map_reserved(void)
{
    char *start = MAP(1 << 28, PROT_NONE, MAP_PRIVATE | MAP_NORESERVE);
    mprotect(start + PAGES(1000), PAGES(100), PROT_READ | PROT_WRITE);
    fill(start + PAGES(1000), 11);
}

MAPPER map_only_read(size_t read_count)
{
    volatile char *start = fill(MAP_PLAIN(200), 12);
    for (size_t page = 0; page < read_count; page++)
        (void)start[PAGES(page)];
}

MAPPER map_with_hole(void)
{
    munmap(fill(MAP_PLAIN(20), 20) + PAGES(3), PAGES(7));
}

MAPPER map_given_back(void)
{
    madvise(fill(MAP_PLAIN(30), 30), PAGES(16), MADV_DONTNEED);
}

MAPPER map_protected(void)
{
    mprotect(fill(MAP_PLAIN(25), 19), PAGES(25), PROT_NONE);
}

MAPPER map_seed(void)
{
    latest = fill(MAP_PLAIN(2), 2);
}

MAPPER map_moved(void)
{
    fill(mremap(latest, PAGES(2), PAGES(400), MREMAP_MAYMOVE), 15);
}

MAPPER map_shared(void)
{
    fill(MAP(50, PROT_READ | PROT_WRITE, MAP_SHARED), 16);
}

MAPPER map_under_file(void)
{
    volatile char *start = fill(MAP_PLAIN(18), 18);
    int file = open("/proc/self/exe", O_RDONLY);
    latest = mmap((void *)start, PAGES(1), PROT_READ, MAP_PRIVATE | MAP_FIXED, file, 0);
    (void)*start;
}

/* More than the table has places, and more than the kernel would allow if it did not join them. */
MAPPER map_many(void)
{
    for (int i = 0; i < 70000; i++)
        fill(MAP_PLAIN(1), i < 18);
}

MAPPER map_in_allocator(void)
{
    latest = fill(malloc(PAGES(5000)), 5000);
}

int main(int count, char **words)
{
    int forks = count > 1 && strcmp(words[1], "fork") == 0;
    map_reserved();
    map_only_read(forks ? 0 : 200);
    map_with_hole();
    map_given_back();
    map_protected();
    map_seed();
    map_moved();
    map_shared();
    map_under_file();
    map_many();
    map_in_allocator();
    /* The pages that a child shares are as resident as before. */
    if (forks && fork() == 0)
        _exit((int)read(STDIN_FILENO, &(char){0}, 1));
    _exit((int)read(STDIN_FILENO, &(char){0}, 1));
}
