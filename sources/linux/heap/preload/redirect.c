#include "sources/linux/heap/preload/redirect.h"

#include "sources/linux/heap/preload/dynamic.h"

#include <sys/mman.h>

struct patching {
    const struct redirection *list;
    size_t count;
    struct extent allocator;
    const struct dl_phdr_info *module;
    uintptr_t open_page; /* made writable for now */
    int open_page_rights;
    bool is_whole;
};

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
        mprotect((void *)self->open_page, PAGE_BYTES, self->open_page_rights);
    self->open_page = 0;
}

static void store(struct patching *self, const void *place, uintptr_t value)
{
    uintptr_t page = (uintptr_t)place - (uintptr_t)place % PAGE_BYTES;
    int rights = rights_at(self->module, (uintptr_t)place);
    if (!(rights & PROT_WRITE) && page != self->open_page) {
        close_page(self);
        if (!rights || mprotect((void *)page, PAGE_BYTES, rights | PROT_WRITE) != 0) {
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

static void patch_relocations(struct patching *self, const struct loaded_module *module,
                              bool of_calls)
{
    size_t count;
    const Elf64_Rela *table = dynamic_relocations(module, of_calls, &count);
    for (size_t i = 0; i < count; i++) {
        uint64_t type = ELF64_R_TYPE(table[i].r_info);
        if (type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT || type == R_X86_64_64)
            patch_pointer(self, module->bias + table[i].r_offset);
    }
}

/* By address, so that every other name of a function goes with it. */
static void patch_symbols(struct patching *self, const struct loaded_module *module)
{
    size_t count;
    const Elf64_Sym *symbols = dynamic_symbols(module, &count);
    for (size_t i = 0; i < count; i++) {
        uintptr_t hook = stand_in_for(self, module->bias + symbols[i].st_value);
        if (hook && ELF64_ST_TYPE(symbols[i].st_info) == STT_FUNC)
            store(self, &symbols[i].st_value, hook - module->bias);
    }
}

static int patch_module(struct dl_phdr_info *loaded, size_t size, void *context)
{
    struct patching *self = context;
    struct loaded_module module = {.bias = loaded->dlpi_addr};
    (void)size;
    self->module = loaded;
    for (size_t i = 0; i < loaded->dlpi_phnum; i++)
        if (loaded->dlpi_phdr[i].p_type == PT_DYNAMIC)
            module.dynamic = (const void *)(module.bias + loaded->dlpi_phdr[i].p_vaddr);
    patch_relocations(self, &module, false);
    patch_relocations(self, &module, true);
    if (extent_holds(self->allocator, module.dynamic))
        patch_symbols(self, &module);
    close_page(self);
    return 0;
}

bool redirect_calls(const struct redirection *list, size_t count)
{
    struct patching patching = {list, count, dynamic_module_at((void *)list->from).extent,
                                .is_whole = true};
    dl_iterate_phdr(patch_module, &patching);
    return patching.is_whole;
}
