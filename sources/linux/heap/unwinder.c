#include "sources/linux/heap/unwinder.h"

#include "sources/linux/procfs.h"
#include "sources/symbols/modules.h"

#include <elfutils/libdwfl.h>
#include <unistd.h>

struct unwinder {
    uint32_t pid;
    Dwfl *session;
    bool lacks_module;
    int64_t next_listing_ns;
    uint64_t last_base;

    const struct probe_hit *hit;
    uint64_t *frames;
    size_t depth, seen;
};

/* .eh_frame will do, and a search for more could even go to the network. */
static int find_no_debuginfo(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr base,
                             const char *file, const char *link, GElf_Word checksum, char **found)
{
    (void)module, (void)data, (void)name, (void)base, (void)file, (void)link, (void)checksum;
    *found = NULL;
    return -1;
}

static pid_t next_thread(Dwfl *session, void *context, void **thread_context)
{
    (void)session;
    if (*thread_context)
        return 0;
    *thread_context = context;
    return (pid_t)((struct unwinder *)context)->pid;
}

static bool read_word(Dwfl *session, Dwarf_Addr address, Dwarf_Word *word, void *context)
{
    const struct probe_hit *hit = ((struct unwinder *)context)->hit;
    struct reader stack = hit->stack;
    (void)session;
    read_skip(&stack, address - hit->registers[PROBE_SP]);
    *word = read_u64(&stack);
    return !stack.overrun;
}

static bool set_registers(Dwfl_Thread *thread, void *context)
{
    const uint64_t *given = ((struct unwinder *)context)->hit->registers;
    const Dwarf_Word
        by_dwarf_number[] = {given[PROBE_AX],  given[PROBE_DX],  given[PROBE_CX],
                             given[PROBE_BX],  given[PROBE_SI],  given[PROBE_DI],
                             given[PROBE_BP],  given[PROBE_SP],  [12] = given[PROBE_R12],
                             given[PROBE_R13], given[PROBE_R14], given[PROBE_R15],
                             given[PROBE_IP]};
    return dwfl_thread_state_registers(thread, 0, COUNT_OF(by_dwarf_number), by_dwarf_number);
}

static void report_module(void *context, const struct module *module)
{
    struct unwinder *self = context;
    char path[PATH_MAX];
    if (module->base == self->last_base)
        return;
    self->last_base = module->base;
    int file = procfs_open_module(self->pid, module->path, module->base, path);
    if (file >= 0 &&
        !dwfl_report_elf(self->session, module->path, module->path, file, module->base, false))
        close(file);
}

static void list_modules(struct unwinder *self)
{
    static const Dwfl_Callbacks files = {.find_elf = dwfl_build_id_find_elf,
                                         .find_debuginfo = find_no_debuginfo};
    static const Dwfl_Thread_Callbacks threads = {.next_thread = next_thread,
                                                  .memory_read = read_word,
                                                  .set_initial_registers = set_registers};
    Dwfl *before = self->session;
    self->session = dwfl_begin(&files);
    self->last_base = 0;
    uint32_t tid = procfs_living_thread(self->pid);
    if (self->session && tid) {
        os_list_modules(tid, (struct module_sink){report_module, self});
        dwfl_report_end(self->session, NULL, NULL);
    }
    if (self->session && dwfl_attach_state(self->session, NULL, (pid_t)self->pid, &threads, self)) {
        dwfl_end(before);
    } else { /* the process is gone, and its last calls are still to be unwound */
        dwfl_end(self->session);
        self->session = before;
    }
}

struct unwinder *unwinder_open(uint32_t pid)
{
    struct unwinder *self = array_allocate(1, sizeof *self);
    self->pid = pid;
    list_modules(self);
    return self;
}

/* The first frame is the allocator's own. */
static int take_frame(Dwfl_Frame *frame, void *context)
{
    struct unwinder *self = context;
    Dwarf_Addr address;
    if (!dwfl_frame_pc(frame, &address, NULL) || address == 0)
        return DWARF_CB_ABORT;
    if (self->seen++ > 0)
        self->frames[self->depth++] = address;
    self->lacks_module |= !dwfl_addrmodule(self->session, address);
    return self->depth < FRAME_LIMIT ? DWARF_CB_OK : DWARF_CB_ABORT;
}

static void walk(struct unwinder *self)
{
    self->depth = self->seen = 0;
    self->lacks_module = false;
    if (self->session)
        dwfl_getthread_frames(self->session, (pid_t)self->pid, take_frame, self);
}

size_t unwinder_unwind(void *context, const struct probe_hit *hit, uint64_t frames[FRAME_LIMIT])
{
    struct unwinder *self = context;
    self->hit = hit;
    self->frames = frames;
    walk(self);
    if (self->lacks_module && hit->time_ns >= self->next_listing_ns) {
        self->next_listing_ns = hit->time_ns + NS_PER_S;
        list_modules(self);
        walk(self);
    }
    return self->depth;
}

void unwinder_close(struct unwinder *self)
{
    dwfl_end(self->session);
    free(self);
}
