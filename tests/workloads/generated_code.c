/* generated_code early|late SECONDS [PLUGIN]
 *
 * Leaks from beneath code that it makes itself, as a runtime's compiler does, and lives on for so
 * many seconds. It writes its perf map before the leaks, or only as it ends.
 *
 * Right answers:
 *   keep_framed < inner method < outer method < main
 *   keep_beneath_trampoline < trampoline < main
 *   keep_beneath_liar < liar, and nothing more, since that one's frame pointer is none
 *   keep_in_handler < ... < the vDSO's time() < main
 *   keep_where_plugin_lay < successor, which only the late map has, and never the plug-in */
#include <dlfcn.h>
#include <fcntl.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum { PAGE_BYTES = 4096, OUTER = 0, INNER = 64, TRAMPOLINE = 128, LIAR = 192, METHOD_BYTES = 64 };

/* Each calls its first argument. */
typedef void method(void *callee, const void *argument);

/* push %rbp; mov %rsp, %rbp; mov %rdi, %rax; mov %rsi, %rdi; call *%rax; pop %rbp; ret */
static const uint8_t framed[] = {0x55, 0x48, 0x89, 0xe5, 0x48, 0x89, 0xf8,
                                 0x48, 0x89, 0xf7, 0xff, 0xd0, 0x5d, 0xc3};
/* The same with no call, as in an interpreter: ...; lea 3(%rip), %rcx; push %rcx; jmp *%rax; ... */
static const uint8_t interpreting[] = {0x55, 0x48, 0x89, 0xe5, 0x48, 0x89, 0xf8, 0x48,
                                       0x89, 0xf7, 0x48, 0x8d, 0x0d, 3,    0,    0,
                                       0,    0x51, 0xff, 0xe0, 0x5d, 0xc3};
/* sub $8, %rsp; call *%rdi; add $8, %rsp; ret */
static const uint8_t trampoline[] = {0x48, 0x83, 0xec, 8, 0xff, 0xd7, 0x48, 0x83, 0xc4, 8, 0xc3};
/* push %rbp; mov %rsi, %rbp; call *%rdi; pop %rbp; ret */
static const uint8_t liar[] = {0x55, 0x48, 0x89, 0xf5, 0xff, 0xd7, 0x5d, 0xc3};

static void *volatile latest;
static void *locked_page, *successor;
_Alignas(PAGE_BYTES) static uint8_t own_data[PAGE_BYTES];

#define KEEPER(name)                                                                               \
    __attribute__((noinline)) static void name(void)                                               \
    {                                                                                              \
        latest = malloc(1000 + __LINE__); /* so that no two are folded into one */                 \
    }

KEEPER(keep_framed)
KEEPER(keep_beneath_trampoline)
KEEPER(keep_beneath_liar)
KEEPER(keep_where_plugin_lay)

/* NOLINTBEGIN(bugprone-signal-handler): it interrupts only time(). */
static void keep_in_handler(int number)
{
    latest = malloc(1000 + (size_t)number);
    mprotect(locked_page, PAGE_BYTES, PROT_READ | PROT_WRITE);
}
/* NOLINTEND(bugprone-signal-handler) */

static uint8_t *map_pages(void *place, size_t count, int rights)
{
    void *page = mmap(place, count * PAGE_BYTES, rights,
                      MAP_PRIVATE | MAP_ANONYMOUS | (place ? MAP_FIXED_NOREPLACE : 0), -1, 0);
    if (page == MAP_FAILED)
        exit(1);
    return page;
}

/* Gives a page that lies next to a stray part of a file's code, as V8's do. */
static uint8_t *map_beside_stray_code(void)
{
    Dl_info libc;
    uint8_t *pages = map_pages(NULL, 2, PROT_READ | PROT_WRITE);
    if (!dladdr(dlsym(RTLD_DEFAULT, "getpid"), &libc))
        exit(1);
    off_t offset = ((char *)libc.dli_saddr - (char *)libc.dli_fbase) / PAGE_BYTES * PAGE_BYTES;
    if (mmap(pages, PAGE_BYTES, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_FIXED,
             open(libc.dli_fname, O_RDONLY), offset) == MAP_FAILED)
        exit(1);
    return pages + PAGE_BYTES;
}

static void write_map(const uint8_t *code)
{
    char path[64];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", (int)getpid());
    FILE *map = fopen(path, "w");
    if (!map)
        exit(1);
    fprintf(map, "%lx %x an older method\n", (uintptr_t)code, 4 * METHOD_BYTES);
    fprintf(map, "0x%016lx 0x%016x outer method\n", (uintptr_t)code + OUTER, METHOD_BYTES);
    fprintf(map, "%lx %x JS:*inner method /home/someone/a b/app.js:7:21\n", (uintptr_t)code + INNER,
            METHOD_BYTES);
    fprintf(map, "%lx %x py::trampoline:/home/someone/app.py\n", (uintptr_t)code + TRAMPOLINE,
            METHOD_BYTES);
    fprintf(map, "%lx %x liar\n", (uintptr_t)code + LIAR, METHOD_BYTES);
    if (successor)
        fprintf(map, "%lx %zx successor\n", (uintptr_t)successor, sizeof framed);
    fprintf(map, "%lx %x half a li", (uintptr_t)code, 4 * METHOD_BYTES);
    fclose(map);
}

/* Wild pointers, and what looks like frames on the stack but holds data. */
__attribute__((noinline)) static void lie(method *call)
{
    const void *to_heap[] = {to_heap + 2, latest, to_heap + 4, latest, NULL, latest};
    const void *to_data[] = {NULL, (const void *)&latest};
    const void *to_itself[] = {to_itself, latest};
    const void *pointers[] = {NULL,    (void *)1, (void *)-8, (void *)0x7ffffffff000,
                              to_heap, to_data,   to_itself,  locked_page};
    for (size_t i = 0; i < sizeof pointers / sizeof *pointers; i++)
        call((void *)keep_beneath_liar, pointers[i]);
}

__attribute__((noinline)) static void take_place_of(const char *path)
{
    void *plugin = dlopen(path, RTLD_NOW);
    uint8_t *run = plugin ? dlsym(plugin, "run") : NULL;
    if (!run)
        exit(1);
    free(((void *(*)(void))run)());
    dlclose(plugin);
    map_pages(run - (uintptr_t)run % PAGE_BYTES, 1, PROT_READ | PROT_WRITE | PROT_EXEC);
    successor = memcpy(run, framed, sizeof framed);
    ((method *)run)((void *)keep_where_plugin_lay, NULL);
}

int main(int count, char **words)
{
    if (count < 3)
        return 2;
    uint8_t *code = map_beside_stray_code();
    memcpy(code + OUTER, interpreting, sizeof interpreting);
    memcpy(code + INNER, framed, sizeof framed);
    memcpy(code + TRAMPOLINE, trampoline, sizeof trampoline);
    memcpy(code + LIAR, liar, sizeof liar);
    mprotect(code, PAGE_BYTES, PROT_READ | PROT_EXEC);
    locked_page = map_pages(NULL, 1, PROT_NONE);
    if (mprotect(own_data, PAGE_BYTES, PROT_READ | PROT_WRITE | PROT_EXEC) != 0)
        return 1; /* that must not cost the program its names */
    if (strcmp(words[1], "early") == 0)
        write_map(code);

    ((method *)(code + OUTER))(code + INNER, (void *)keep_framed);
    ((method *)(code + TRAMPOLINE))((void *)keep_beneath_trampoline, NULL);
    lie((method *)(code + LIAR));
    signal(SIGSEGV, keep_in_handler);
    time(locked_page);
    if (count > 3)
        take_place_of(words[3]);

    sleep((unsigned)strtoul(words[2], NULL, 10));
    if (strcmp(words[1], "late") == 0)
        write_map(code);
}
