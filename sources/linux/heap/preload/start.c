/* All that needs the loader or the kernel. The library is linked to start before any other, so no
 * thread, lock or filter of the program's is there yet, and neither is `environ`. Nothing here may
 * allocate: an allocator that started now would miss its settings. */
#include "sources/linux/heap/preload/allocator.h"
#include "sources/linux/heap/preload/dynamic.h"
#include "sources/linux/heap/preload/link.h"
#include "sources/linux/heap/preload/mapper.h"
#include "sources/linux/heap/preload/preload.h"
#include "sources/linux/heap/preload/process.h"
#include "sources/linux/heap/preload/programs.h"
#include "sources/linux/heap/preload/tracker.h"
#include "sources/linux/heap/preload/walk.h"

#include <errno.h>
#include <sys/auxv.h>
#include <unistd.h>

struct setup setup;

/* The first module is the program. Its start is read, so that must be a page that is mapped. */
static int measure_program(struct dl_phdr_info *program, size_t size, void *context)
{
    uintptr_t start = UINTPTR_MAX, end = 0;
    (void)size, (void)context;
    for (size_t i = 0; i < program->dlpi_phnum; i++) {
        const Elf64_Phdr *part = &program->dlpi_phdr[i];
        if (part->p_type == PT_LOAD) {
            start = MIN(start, (program->dlpi_addr + part->p_vaddr) / PAGE_BYTES * PAGE_BYTES);
            end = MAX(end, program->dlpi_addr + part->p_vaddr + part->p_memsz);
        }
    }
    setup.program = (struct extent){start, end - start};
    return 1;
}

static void find_modules(void)
{
    bool loader_was_run = getauxval(AT_BASE) == 0;
    setup.library = dynamic_module_at(&setup).extent;
    setup.loader = dynamic_module_at((void *)_r_debug.r_brk).extent;
    dl_iterate_phdr(measure_program, NULL);
    if (loader_was_run || readlink("/proc/self/exe", setup.program_path, MODULE_PATH_LIMIT - 1) < 0)
        strncpy(setup.program_path, (const char *)getauxval(AT_EXECFN), MODULE_PATH_LIMIT - 1);
}

static void start_tracing(const char *name)
{
    enum obstacle obstacle = allocator_obstacle();
    if (!tracker_prepare() && obstacle == OBSTACLE_NONE)
        obstacle = OBSTACLE_LIMITS;
    find_modules();
    link_open(name, obstacle);
    if (!setup.arena || obstacle != OBSTACLE_NONE)
        return;
    walk_prepare();
    setup.lacks = allocator_redirect() ? 0 : LACKS_HOOKS;
    setup.is_tracing = true;
    process.phase = PHASE_FORKED;
    tracker_begin();
    tracker_forget_thread();
}

__attribute__((constructor)) static void start(int count, char **words, char **environment)
{
    dynamic_bind_to_libc();
    int error = errno;
    allocator_find();
    mapper_find();
    programs_find();
    if (link_configure(environment))
        start_tracing(count > 0 ? program_name(words[0]) : "");
    errno = error;
}

/* AddressSanitizer would refuse to start behind a preloaded library. waketop also says this in
 * ASAN_OPTIONS, since a program may replace either.
 * NOLINTBEGIN(bugprone-reserved-identifier) */
EXPORTED const char *__asan_default_options(void);
const char *__asan_default_options(void)
{
    return ASAN_OPTION;
}
/* NOLINTEND(bugprone-reserved-identifier) */
