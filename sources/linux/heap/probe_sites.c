#include "sources/linux/heap/probe_sites.h"

#include "decode/heap/routines.h"
#include "decode/support/text.h"
#include "sources/linux/symbols/mapped.h"

#include <fcntl.h>
#include <gelf.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define PASSER_NAMES " memset memcpy memmove "
/* They free a thread's cache as it ends. In a static program, nothing else tells them apart. */
#define CACHE_FREER_NAMES " __malloc_arena_thread_freeres tcache_thread_shutdown "

/* Names between spaces. Those that are common may also follow one of the allocators' prefixes. */
static const struct {
    const char *common, *others;
} role_names[ROLE_COUNT] = {
    [ROLE_FORK] = {"", " fork _Fork "},
    [ROLE_FREE] = {" free cfree free_sized free_aligned_sized dallocx sdallocx ",
                   " mi_free_size mi_free_aligned mi_free_size_aligned "},
    [ROLE_MUNMAP] = {"", " munmap "},
    [ROLE_MALLOC] = {" malloc valloc pvalloc mallocx ",
                     " tc_malloc_skip_new_handler mi_zalloc mi_malloc_small mi_zalloc_small"
                     " mi_malloc_aligned mi_zalloc_aligned mi_new_nothrow mi_new_aligned_nothrow "},
    [ROLE_NEW] = {"", " mi_new mi_new_aligned "},
    [ROLE_CALLOC] = {" calloc ", " mi_mallocn mi_calloc_aligned "},
    [ROLE_REALLOC] = {" realloc rallocx ", " mi_reallocf mi_rezalloc mi_realloc_aligned "},
    [ROLE_REALLOCARRAY] = {"", " mi_reallocn mi_recalloc "},
    [ROLE_MEMALIGN] = {" memalign aligned_alloc ", ""},
    [ROLE_POSIX_MEMALIGN] = {" posix_memalign ", ""},
    [ROLE_MMAP] = {"", " mmap mmap64 "},
    [ROLE_MREMAP] = {"", " mremap "},
};
static const char *const prefixes[] = {"je_", "_rjem_", "tc_", "mi_"};
/* What follows the first parameter in the mangled names of the standard new and delete. */
static const char *const operator_endings[] = {"", "RKSt9nothrow_t", "St11align_val_t",
                                               "St11align_val_tRKSt9nothrow_t"};

struct probed_function {
    uint64_t address;
    enum probe_role role;
};

/* One file, while it is examined. */
struct examined_elf {
    Elf *elf;
    ARRAY(struct probed_function) functions;
    ARRAY(struct code_range) cache_freers;
    struct routines routines;
};

static bool is_listed(const char *list, const char *name)
{
    for (const char *at = list; name[0] && (at = strstr(at, name)); at++)
        if (at > list && at[-1] == ' ' && at[strlen(name)] == ' ')
            return true;
    return false;
}

static enum probe_role role_of_operator(const char *name)
{
    bool is_new = text_starts_with(name, "_Znwm") || text_starts_with(name, "_Znam");
    if (!is_new && !text_starts_with(name, "_ZdlPv") && !text_starts_with(name, "_ZdaPv"))
        return ROLE_COUNT;
    const char *ending = name + strlen(is_new ? "_Znwm" : "_ZdlPv");
    ending += !is_new && ending[0] == 'm'; /* the size */
    for (size_t i = 0; i < COUNT_OF(operator_endings); i++)
        if (strcmp(ending, operator_endings[i]) == 0)
            return is_new ? ROLE_NEW : ROLE_FREE;
    return ROLE_COUNT;
}

/* ROLE_COUNT for a function that gets no probe. */
static enum probe_role role_of(const char *name)
{
    const char *bare = name;
    if (text_starts_with(name, "_Z"))
        return role_of_operator(name);
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (text_starts_with(name, prefixes[i]))
            bare = name + strlen(prefixes[i]);
    enum probe_role role = ROLE_FORK;
    while (role < ROLE_COUNT && !is_listed(role_names[role].common, bare) &&
           !is_listed(role_names[role].others, name))
        role++;
    return role;
}

static bool has_function_at(const struct examined_elf *image, uint64_t address)
{
    for (size_t i = 0; i < image->functions.count; i++)
        if (image->functions.items[i].address == address)
            return true;
    return false;
}

static bool has_role(const struct examined_elf *image, enum probe_role role)
{
    ARRAY_EACH (function, &image->functions)
        if (function->role == role)
            return true;
    return false;
}

static bool is_own_function(const GElf_Sym *symbol)
{
    return symbol->st_shndx != SHN_UNDEF && GELF_ST_TYPE(symbol->st_info) == STT_FUNC;
}

static void read_symbols(struct examined_elf *image, Elf_Scn *table, const GElf_Shdr *header)
{
    Elf_Data *data = elf_getdata(table, NULL);
    GElf_Sym symbol;
    for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
        const char *name = elf_strptr(image->elf, header->sh_link, symbol.st_name);
        if (name && symbol.st_shndx != SHN_UNDEF && is_listed(PASSER_NAMES, name))
            routines_add_passer(&image->routines, symbol.st_value);
        if (!name || !is_own_function(&symbol))
            continue;
        struct probed_function function = {symbol.st_value, role_of(name)};
        if (function.role != ROLE_COUNT && image->functions.count < PROBE_LIMIT &&
            !has_function_at(image, function.address))
            *ARRAY_PUSH(&image->functions) = function;
        if (is_listed(CACHE_FREER_NAMES, name))
            *ARRAY_PUSH(&image->cache_freers) =
                (struct code_range){symbol.st_value, symbol.st_value + symbol.st_size};
        if (symbol.st_size > 0)
            *ARRAY_PUSH(&image->routines.extents) =
                (struct routine){(int64_t)symbol.st_value, symbol.st_size};
    }
}

/* Zero for a slot of no interest. Another file's passer goes by the address of its slot. */
static uint64_t target_of(struct examined_elf *image, const GElf_Rela *slot, Elf_Scn *symbols)
{
    uint64_t type = GELF_R_TYPE(slot->r_info), chooser = (uint64_t)slot->r_addend;
    GElf_Shdr header;
    GElf_Sym symbol;
    if (type == R_X86_64_IRELATIVE)
        return routine_is_passer(&image->routines, chooser) ? chooser : 0;
    if ((type != R_X86_64_JUMP_SLOT && type != R_X86_64_GLOB_DAT) ||
        !gelf_getshdr(symbols, &header) ||
        !gelf_getsym(elf_getdata(symbols, NULL), (int)GELF_R_SYM(slot->r_info), &symbol))
        return 0;
    if (is_own_function(&symbol))
        return symbol.st_value;
    const char *name = elf_strptr(image->elf, header.sh_link, symbol.st_name);
    if (!name || !is_listed(PASSER_NAMES, name))
        return 0;
    routines_add_passer(&image->routines, slot->r_offset);
    return slot->r_offset;
}

static void read_slots(struct examined_elf *image, Elf_Scn *table, const GElf_Shdr *header)
{
    Elf_Data *data = elf_getdata(table, NULL);
    GElf_Rela slot;
    for (int i = 0; data && gelf_getrela(data, i, &slot); i++) {
        uint64_t target = target_of(image, &slot, elf_getscn(image->elf, header->sh_link));
        if (target)
            *ARRAY_PUSH(&image->routines.slots) = (struct routine_slot){slot.r_offset, target};
    }
}

static struct code_part part_of(Elf_Scn *section, const GElf_Shdr *header)
{
    const Elf_Data *data = elf_rawdata(section, NULL);
    return (struct code_part){header->sh_addr, data && data->d_buf
                                                   ? reader_of(data->d_buf, data->d_size)
                                                   : (struct reader){0}};
}

static void read_code(struct examined_elf *image)
{
    struct code_part index = {0}, frames = {0};
    GElf_Shdr header;
    size_t names = 0;
    elf_getshdrstrndx(image->elf, &names);
    for (Elf_Scn *section = NULL; (section = elf_nextscn(image->elf, section));) {
        const char *name =
            gelf_getshdr(section, &header) ? elf_strptr(image->elf, names, header.sh_name) : NULL;
        if (!name)
            continue;
        if (header.sh_flags & SHF_EXECINSTR)
            *ARRAY_PUSH(&image->routines.parts) = part_of(section, &header);
        else if (header.sh_type == SHT_RELA)
            read_slots(image, section, &header);
        else if (strcmp(name, ".eh_frame_hdr") == 0)
            index = part_of(section, &header);
        else if (strcmp(name, ".eh_frame") == 0)
            frames = part_of(section, &header);
    }
    routines_add_unwound(&image->routines, index, frames);
    routines_sort(&image->routines);
}

static bool read_allocator(struct examined_elf *image)
{
    GElf_Ehdr identity;
    GElf_Shdr header;
    if (!image->elf || !gelf_getehdr(image->elf, &identity) || identity.e_machine != EM_X86_64 ||
        gelf_getclass(image->elf) != ELFCLASS64)
        return false;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(image->elf, section));)
        if (gelf_getshdr(section, &header) &&
            (header.sh_type == SHT_DYNSYM || header.sh_type == SHT_SYMTAB))
            read_symbols(image, section, &header);
    if (!has_role(image, ROLE_MALLOC) || !has_role(image, ROLE_FREE))
        return false;
    read_code(image);
    return true;
}

/* Zero for an address that is not in the file's code. */
static uint64_t file_offset(Elf *elf, uint64_t address)
{
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(elf, i, &segment); i++)
        if (segment.p_type == PT_LOAD && segment.p_flags & PF_X &&
            address - segment.p_vaddr < segment.p_filesz)
            return address - segment.p_vaddr + segment.p_offset;
    return 0;
}

/* What to add to an address in the file, whose first byte is mapped at `base`. */
static uint64_t load_bias(Elf *elf, uint64_t base)
{
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(elf, i, &segment); i++)
        if (segment.p_type == PT_LOAD)
            return base - (segment.p_vaddr - segment.p_offset);
    return base;
}

/* In the last file. Functions may share an exit. */
static void add_site(struct probe_sites *sites, Elf *elf, uint64_t address, enum probe_role role)
{
    struct probe_site added = {sites->files.count - 1, file_offset(elf, address), role};
    for (size_t i = 0; i < sites->sites.count; i++) {
        struct probe_site *site = &sites->sites.items[i];
        if (site->file == added.file && site->offset == added.offset &&
            MAX(site->role, role) <= ROLE_PASSING_EXIT) {
            site->role = MAX(site->role, role);
            return;
        }
    }
    if (added.offset)
        *ARRAY_PUSH(&sites->sites) = added;
}

static void add_function(struct probe_sites *sites, const struct examined_elf *image,
                         struct probed_function function)
{
    exit_list exits = {0};
    if (has_function_at(image, routine_forwards_to(&image->routines, function.address)))
        return;
    if (role_has_result(function.role))
        routine_find_exits(&image->routines, function.address, &exits);
    enum probe_role plain = function.role == ROLE_POSIX_MEMALIGN ? ROLE_STORING_EXIT : ROLE_EXIT;
    ARRAY_EACH (way_out, &exits)
        add_site(sites, image->elf, way_out->address,
                 way_out->is_passing ? ROLE_PASSING_EXIT : plain);
    add_site(sites, image->elf, routine_entry_site(&image->routines, function.address),
             function.role);
    ARRAY_FREE(&exits);
}

static bool is_same_file(int one, int other)
{
    struct stat first, second;
    return fstat(one, &first) == 0 && fstat(other, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

/* Its path may come to mean another file before the probes are set, or set anew. A guard that is
 * not root may not be let into our descriptors, though. */
static void hold_file(struct probed_file *held, const struct mapped_module *mapped)
{
    held->file = fcntl(mapped->file, F_DUPFD_CLOEXEC, 0);
    if (geteuid() == 0 && held->file >= 0)
        snprintf(held->path, sizeof held->path, "/proc/%d/fd/%d", (int)getpid(), held->file);
    else
        text_copy(held->path, sizeof held->path,
                  mapped->module.contents_path ? mapped->module.contents_path : mapped->path);
}

/* Returns whether it holds an allocator. */
static bool add_file(struct probe_sites *sites, const struct mapped_module *mapped)
{
    for (size_t i = 0; i < sites->files.count; i++)
        if (is_same_file(sites->files.items[i].file, mapped->file))
            return true;
    struct examined_elf image = {.elf = elf_begin(mapped->file, ELF_C_READ, NULL)};
    bool is_allocator = read_allocator(&image);
    if (is_allocator) {
        hold_file(ARRAY_PUSH(&sites->files), mapped);
        ARRAY_EACH (function, &image.functions)
            add_function(sites, &image, *function);
        uint64_t bias = load_bias(image.elf, mapped->module.base);
        ARRAY_EACH (range, &image.cache_freers)
            *ARRAY_PUSH(&sites->allocator_code) =
                (struct code_range){range->start + bias, range->end + bias};
    }
    ARRAY_FREE(&image.cache_freers);
    ARRAY_FREE(&image.functions);
    routines_free(&image.routines);
    elf_end(image.elf);
    return is_allocator;
}

/* A plug-in may bind past the program's allocator to the C library's, so each one is probed. That
 * of glibc's loader serves only the loader. */
static void consider(void *context, struct mapped_module *mapped)
{
    struct probe_sites *sites = context;
    const struct module *module = &mapped->module;
    const char *name = module_name(module);
    if (mapped->file < 0 || text_starts_with(name, "ld-linux") || text_starts_with(name, "ld-2.") ||
        !add_file(sites, mapped))
        return;
    if (text_starts_with(name, "libc.") || text_starts_with(name, "libc-") ||
        text_starts_with(name, "ld-") || (text_starts_with(name, "lib") && strstr(name, "alloc")))
        *ARRAY_PUSH(&sites->allocator_code) =
            (struct code_range){module->base, module->base + module->size};
}

bool probe_sites_find(uint32_t tid, struct probe_sites *sites)
{
    elf_version(EV_CURRENT);
    mapped_list(tid, (struct mapped_sink){consider, sites});
    return sites->sites.count > 0;
}

void probe_sites_free(struct probe_sites *sites)
{
    ARRAY_EACH (held, &sites->files)
        if (held->file >= 0)
            close(held->file);
    ARRAY_FREE(&sites->files);
    ARRAY_FREE(&sites->sites);
    ARRAY_FREE(&sites->allocator_code);
}
