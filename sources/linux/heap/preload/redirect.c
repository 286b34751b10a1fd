/* Turning calls that no exported name would catch: those of an allocator's further functions, and
 * those of a plug-in that binds straight to the allocator, as with RTLD_DEEPBIND.
 *
 * The allocator's own table of symbols is changed, so every later look-up that would have found a
 * function finds its hook. What the loader has bound already is changed where it lies. */
#include "sources/linux/heap/preload/preload.h"

#include <link.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

struct patching {
    const struct redirection *list;
    size_t count;
    struct extent allocator;
    const struct dl_phdr_info *module;
    const Elf64_Dyn *dynamic;
    uintptr_t open_page; /* made writable for now */
    int open_page_rights;
    bool is_whole;
};

struct extent module_extent(const void *address)
{
    struct dl_find_object found;
    return _dl_find_object((void *)address, &found) == 0 ? extent_found(&found)
                                                         : (struct extent){0};
}

/* Zero when the address is no function of the list. */
static uintptr_t stand_in_for(const struct patching *self, uintptr_t address)
{
    for (size_t i = 0; extent_holds(self->allocator, (void *)address) && i < self->count; i++)
        if (self->list[i].from == address)
            return self->list[i].to;
    return 0;
}

static int rights_at(const struct dl_phdr_info *module, uintptr_t address)
{
    int rights = 0;
    for (size_t i = 0; i < module->dlpi_phnum; i++) {
        const Elf64_Phdr *part = &module->dlpi_phdr[i];
        uintptr_t start = module->dlpi_addr + part->p_vaddr, end = start + part->p_memsz;
        if (part->p_type == PT_GNU_RELRO && address >= start - start % PAGE_BYTES &&
            address < end - end % PAGE_BYTES)
            return PROT_READ;
        if (part->p_type == PT_LOAD && address >= start && address < end)
            rights = PROT_READ | (part->p_flags & PF_W ? PROT_WRITE : 0) |
                     (part->p_flags & PF_X ? PROT_EXEC : 0);
    }
    return rights;
}

static void close_page(struct patching *self)
{
    if (self->open_page)
        syscall(SYS_mprotect, self->open_page, PAGE_BYTES, self->open_page_rights);
    self->open_page = 0;
}

static void store(struct patching *self, const void *place, uintptr_t value)
{
    uintptr_t page = (uintptr_t)place - (uintptr_t)place % PAGE_BYTES;
    int rights = rights_at(self->module, (uintptr_t)place);
    if (!(rights & PROT_WRITE) && page != self->open_page) {
        close_page(self);
        if (!rights || syscall(SYS_mprotect, page, PAGE_BYTES, rights | PROT_WRITE) != 0) {
            self->is_whole = false;
            return;
        }
        self->open_page = page;
        self->open_page_rights = rights;
    }
    *(volatile uintptr_t *)place = value;
}

static void patch_pointer(struct patching *self, uintptr_t place)
{
    uintptr_t hook = place % sizeof place == 0 ? stand_in_for(self, *(uintptr_t *)place) : 0;
    if (hook)
        store(self, (void *)place, hook);
}

static uint64_t dynamic_value(const struct patching *self, int64_t tag)
{
    for (const Elf64_Dyn *entry = self->dynamic; entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag)
            return entry->d_un.d_val;
    return 0;
}

/* The loader has relocated these, unless the section is read-only. */
static const void *dynamic_table(const struct patching *self, int64_t tag)
{
    uintptr_t address = dynamic_value(self, tag), bias = self->module->dlpi_addr;
    return (const void *)(address && address < bias ? address + bias : address);
}

static void patch_relocations(struct patching *self, int64_t tag, int64_t size_tag, size_t first)
{
    const Elf64_Rela *table = dynamic_table(self, tag);
    size_t count = table ? dynamic_value(self, size_tag) / sizeof *table : 0;
    for (size_t i = first; i < count; i++) {
        uint64_t type = ELF64_R_TYPE(table[i].r_info);
        if (type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT || type == R_X86_64_64)
            patch_pointer(self, self->module->dlpi_addr + table[i].r_offset);
    }
}

/* GNU's table has no count: the last symbol ends the chain of the highest bucket. */
static size_t count_symbols(const struct patching *self)
{
    const uint32_t *classic = dynamic_table(self, DT_HASH), *gnu = dynamic_table(self, DT_GNU_HASH);
    if (classic || !gnu)
        return classic ? classic[1] : 0;
    uint32_t bucket_count = gnu[0], first_hashed = gnu[1], last = 0;
    const uint32_t *buckets = gnu + 4 + 2 * (size_t)gnu[2], *chains = buckets + bucket_count;
    for (uint32_t i = 0; i < bucket_count; i++)
        last = MAX(last, buckets[i]);
    while (last >= first_hashed && !(chains[last - first_hashed] & 1))
        last++;
    return (size_t)last + 1;
}

/* By address, so that every other name of a function goes with it. */
static void patch_symbols(struct patching *self)
{
    const Elf64_Sym *symbols = dynamic_table(self, DT_SYMTAB);
    uintptr_t bias = self->module->dlpi_addr;
    for (size_t i = 0, count = symbols ? count_symbols(self) : 0; i < count; i++) {
        uintptr_t hook = stand_in_for(self, bias + symbols[i].st_value);
        if (hook && ELF64_ST_TYPE(symbols[i].st_info) == STT_FUNC)
            store(self, &symbols[i].st_value, hook - bias);
    }
}

static int patch_module(struct dl_phdr_info *module, size_t size, void *context)
{
    struct patching *self = context;
    (void)size;
    self->module = module;
    self->dynamic = NULL;
    for (size_t i = 0; i < module->dlpi_phnum; i++)
        if (module->dlpi_phdr[i].p_type == PT_DYNAMIC)
            self->dynamic = (const void *)(module->dlpi_addr + module->dlpi_phdr[i].p_vaddr);
    patch_relocations(self, DT_RELA, DT_RELASZ, dynamic_value(self, DT_RELACOUNT));
    patch_relocations(self, DT_JMPREL, DT_PLTRELSZ, 0);
    if (extent_holds(self->allocator, self->dynamic))
        patch_symbols(self);
    close_page(self);
    return 0;
}

bool redirect(const struct redirection *list, size_t count)
{
    struct patching patching = {list, count, module_extent((void *)list->from), .is_whole = true};
    dl_iterate_phdr(patch_module, &patching);
    return patching.is_whole;
}
