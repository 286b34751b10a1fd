/* Names from ELF files through libdw, and from /proc/kallsyms. */
#include "sources/symbols/symbol_files.h"
#include "decode/support/id_map.h"
#include "decode/support/text.h"
#include "sources/linux/heap/procfs.h"
#include "sources/linux/kernel_printer.h"

#include <dlfcn.h>
#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <malloc.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define KERNEL_PATH "/proc/kallsyms"
#define KERNEL_BASE (UINT64_C(1) << 63)

typedef char *demangler(const char *name, char *buffer, size_t *length, int *status);

enum { NAME_POSITION_MASK = (1 << 30) - 1 };

/* Kept small: the kernel alone has over 100,000. */
struct elf_function {
    int64_t offset;
    uint32_t size;      /* zero when not known: it then reaches the next one */
    unsigned name : 30; /* a position in `names`; a kernel module's name follows after a tab */
    unsigned rank : 2;  /* of the aliases at one address, the highest is shown */
};

struct symbol_file {
    ARRAY(struct elf_function)
    functions; /* by offset; libdw itself would scan them all each time */
    struct bytes names;
    Dwfl *session;
    Dwfl_Module *module; /* NULL for the kernel */
    Dwarf_Addr start;
    uint64_t modules_hash;          /* of the kernel's modules, when its names were read */
    struct kernel_printer *printer; /* for a kernel that hides its addresses */
};

/* A file as the process sees it, which may be from inside a container. */
static void reachable_path(uint32_t pid, const char *path, uint64_t inode, char out[PATH_MAX])
{
    struct stat status;
    snprintf(out, PATH_MAX, "/proc/%" PRIu32 "/root%s", pid, path);
    if ((stat(path, &status) == 0 && status.st_ino == inode) || access(out, R_OK) != 0)
        text_copy(out, PATH_MAX, path);
}

/* A module runs from the mapping of its file's first byte to the file's last mapping of code. */
void os_list_modules(uint32_t pid, struct module_sink sink)
{
    if (pid == 0) {
        sink.take(sink.context, &(struct module){KERNEL_BASE, KERNEL_BASE, .path = KERNEL_PATH});
        return;
    }
    char path[PATH_MAX], *line = NULL;
    uint32_t tid = procfs_living_thread(pid);
    snprintf(path, sizeof path, "/proc/%" PRIu32 "/maps", tid);
    FILE *maps = fopen(path, "re");
    struct module module = {.path = path};
    for (size_t capacity = 0; maps && getline(&line, &capacity, maps) > 0;) {
        uint64_t from, to, offset, inode;
        char rights[5];
        int name_at = 0;
        line[strcspn(line, "\n")] = '\0';
        if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %*s %" SCNu64 " %n", &from, &to,
                   rights, &offset, &inode, &name_at) != 5)
            continue;
        if (offset == 0 && line[name_at]) {
            module.base = from;
            module.identity.local_id = inode;
        }
        if (rights[2] != 'x' || !line[name_at] || inode != module.identity.local_id)
            continue;
        module.size = to - module.base;
        reachable_path(tid, line + name_at, inode, path);
        sink.take(sink.context, &module);
    }
    free(line);
    if (maps)
        fclose(maps);
}

static void add_function(struct symbol_file *file, uint64_t offset, uint64_t size, const char *name,
                         bool is_local)
{
    unsigned rank = (name[0] != '_') * 2u + !is_local;
    if (file->names.count > NAME_POSITION_MASK)
        return;
    *ARRAY_PUSH(&file->functions) =
        (struct elf_function){(int64_t)offset, (uint32_t)MIN(size, UINT32_MAX),
                              (unsigned)file->names.count & NAME_POSITION_MASK, rank & 3};
    bytes_put(&file->names, name, strcspn(name, "@\n")); /* without its version */
    bytes_put_u8(&file->names, 0);
}

/* Changes when a module is loaded or unloaded, but not with its count of users. */
static uint64_t hash_modules(void)
{
    FILE *list = fopen("/proc/modules", "re");
    char name[64], size[32], address[32];
    uint64_t hash = 1;
    while (list && fscanf(list, "%63s %31s %*s %*s %*s %31s%*[^\n]", name, size, address) == 3)
        hash = hash_text(hash_text(hash_text(hash, name), size), address);
    if (list)
        fclose(list);
    return hash;
}

/* Without the right to see them, the addresses read as zero. */
static void read_kernel(struct symbol_file *file)
{
    file->modules_hash = hash_modules();
    ARRAY_FREE(&file->functions);
    ARRAY_FREE(&file->names);
    FILE *list = fopen(KERNEL_PATH, "re");
    char *line = NULL;
    for (size_t capacity = 0; list && getline(&line, &capacity, list) > 0;) {
        char *rest;
        uint64_t address = strtoull(line, &rest, 16);
        /* Some kernels name the padding before every function too. */
        if (address >= KERNEL_BASE && strlen(rest) > 3 && strchr("tTwW", rest[1]) &&
            strncmp(rest + 3, "__pfx_", strlen("__pfx_")) != 0)
            add_function(file, address - KERNEL_BASE, 0, rest + 3, rest[1] == 't');
    }
    free(line);
    if (list)
        fclose(list);
}

static void read_elf(struct symbol_file *file, const char *path)
{
    static const Dwfl_Callbacks callbacks = {.find_elf = dwfl_build_id_find_elf,
                                             .find_debuginfo = dwfl_standard_find_debuginfo};
    struct stat status;
    int descriptor = path[0] == '/' && stat(path, &status) == 0 && S_ISREG(status.st_mode)
                         ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)
                         : -1;
    if (descriptor < 0)
        return;
    file->session = dwfl_begin(&callbacks);
    if (file->session)
        file->module = dwfl_report_elf(file->session, path, path, descriptor, 0, true);
    if (!file->module) {
        close(descriptor);
        return;
    }
    dwfl_report_end(file->session, NULL, NULL);
    dwfl_module_info(file->module, NULL, &file->start, NULL, NULL, NULL, NULL, NULL);
    for (int i = 1, count = dwfl_module_getsymtab(file->module); i < count; i++) {
        GElf_Sym symbol;
        GElf_Addr address;
        GElf_Word section;
        const char *name =
            dwfl_module_getsym_info(file->module, i, &symbol, &address, &section, NULL, NULL);
        if (!name || !name[0] || name[0] == '$' || section == SHN_UNDEF || address < file->start)
            continue;
        int type = GELF_ST_TYPE(symbol.st_info);
        if (type == STT_FUNC || type == STT_GNU_IFUNC)
            add_function(file, address - file->start, symbol.st_size, name,
                         GELF_ST_BIND(symbol.st_info) == STB_LOCAL);
    }
}

static int by_offset(const void *one, const void *other)
{
    const struct elf_function *a = one, *b = other;
    if (a->offset != b->offset)
        return ORDER(a->offset, b->offset);
    return a->rank != b->rank ? ORDER(a->rank, b->rank) : ORDER(b->name, a->name);
}

static void sort_functions(struct symbol_file *file)
{
    ARRAY_SORT(&file->functions, by_offset);
#ifdef __GLIBC__
    malloc_trim(0); /* what sorting took would stay resident */
#endif
}

struct symbol_file *symbol_file_open(const struct module *module)
{
    struct symbol_file *file = array_allocate(1, sizeof *file);
    if (strcmp(module->path, KERNEL_PATH) == 0) {
        read_kernel(file);
        file->printer = file->functions.count == 0 ? kernel_printer_open() : NULL;
    } else {
        read_elf(file, module->path);
        if (!file->module) {
            symbol_file_close(file);
            return NULL;
        }
    }
    sort_functions(file);
    return file;
}

/* The C++ runtime is loaded when the first C++ name turns up, so that others do not pay for it. */
static void demangle(const char *name, char *out, size_t size)
{
    void *runtime = strncmp(name, "_Z", 2) == 0 ? dlopen("libstdc++.so.6", RTLD_LAZY) : NULL;
    demangler *function = runtime ? (demangler *)dlsym(runtime, "__cxa_demangle") : NULL;
    char *plain = function ? function(name, NULL, NULL, &(int){0}) : NULL;
    text_copy(out, size, plain ? plain : name);
    free(plain);
}

/* The inlined call, directly in a function, that the address belongs to. */
static bool find_inlined_call(Dwarf_Die *scope, Dwarf_Addr address, Dwarf_Die *call, unsigned depth)
{
    Dwarf_Die child;
    for (int end = dwarf_child(scope, &child); !end && depth < 32;
         end = dwarf_siblingof(&child, &child)) {
        int tag = dwarf_tag(&child);
        if (tag != DW_TAG_namespace && dwarf_haspc(&child, address) != 1)
            continue;
        *call = child;
        if (tag == DW_TAG_inlined_subroutine || find_inlined_call(&child, address, call, depth + 1))
            return true;
    }
    return false;
}

static Dwarf_Word number_of(Dwarf_Die *entry, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word value;
    return dwarf_formudata(dwarf_attr(entry, name, &attribute), &value) == 0 ? value : 0;
}

/* Inlined code gets the line of its call, so that the line lies in the function that is named. */
static void find_line(struct symbol_file *file, Dwarf_Addr address, struct symbol_name *name)
{
    Dwarf_Addr bias;
    Dwarf_Die call, *unit = dwfl_module_addrdie(file->module, address, &bias);
    Dwarf_Files *files;
    Dwarf_Line *row = unit ? dwarf_getsrc_die(unit, address - bias) : NULL;
    int line;
    if (!row || dwarf_lineno(row, &line) != 0)
        return;
    const char *path = dwarf_linesrc(row, NULL, NULL);
    if (find_inlined_call(unit, address - bias, &call, 0) &&
        dwarf_getsrcfiles(unit, &files, NULL) == 0) {
        path = dwarf_filesrc(files, number_of(&call, DW_AT_call_file), NULL, NULL);
        line = (int)number_of(&call, DW_AT_call_line);
    }
    if (path && line > 0) {
        text_copy(name->file, sizeof name->file, text_base_name(path));
        name->line = (uint32_t)line;
    }
}

/* The last that starts at or before the offset, or NULL. */
static const struct elf_function *function_at(const struct symbol_file *file, uint64_t offset)
{
    size_t after = ARRAY_POSITION(&file->functions, (int64_t)MIN(offset + 1, INT64_MAX));
    return after > 0 ? &file->functions.items[after - 1] : NULL;
}

static const char *name_of(const struct symbol_file *file, const struct elf_function *function)
{
    return (const char *)file->names.items + function->name;
}

/* The kernel's own code stays where it is, so whatever lies between two of its functions is its. */
static bool is_within_kernel(const struct symbol_file *file, const struct elf_function *function)
{
    return function && function + 1 < file->functions.items + file->functions.count &&
           !strchr(name_of(file, function), '\t') && !strchr(name_of(file, function + 1), '\t');
}

/* Modules come and go, and kallsyms has no sizes, so in one only a function's start is named. */
static const struct elf_function *kernel_function_at(struct symbol_file *file, uint64_t offset)
{
    const struct elf_function *function = function_at(file, offset);
    if (is_within_kernel(file, function))
        return function;
    if (file->modules_hash != hash_modules()) {
        read_kernel(file);
        sort_functions(file);
        function = function_at(file, offset);
    }
    return function && (uint64_t)function->offset == offset ? function : NULL;
}

static void look_up_in_kernel(struct symbol_file *file, uint64_t offset, struct symbol_name *name)
{
    const struct elf_function *function;
    if (file->printer)
        kernel_printer_name(file->printer, KERNEL_BASE + offset, name->function,
                            sizeof name->function);
    else if (file->functions.count == 0)
        name->kernel_obstacle =
            "The kernel hides its symbols, so its routines have no names and its clock tick counts "
            "as a timer. Grant CAP_BPF, or CAP_SYSLOG with kernel.kptr_restrict below 2.";
    else if ((function = kernel_function_at(file, offset)))
        text_copy(name->function, sizeof name->function, name_of(file, function));

    /* Either way it is "function", or "function\t[module]". */
    char *tab = strstr(name->function, "\t[");
    text_copy(name->module, sizeof name->module, tab ? tab + 2 : "kernel");
    name->module[strcspn(name->module, "]")] = '\0';
    if (tab)
        *tab = '\0';
}

void symbol_file_look_up(struct symbol_file *file, uint64_t offset, struct symbol_name *name)
{
    if (!file->module) {
        look_up_in_kernel(file, offset, name);
        return;
    }
    const struct elf_function *function = function_at(file, offset);
    /* In a stripped file, what follows a function without a size is anyone's guess. */
    if (function && offset - (uint64_t)function->offset < (function->size ? function->size : 64))
        demangle(name_of(file, function), name->function, sizeof name->function);
    find_line(file, file->start + offset, name);
}

void symbol_file_close(struct symbol_file *file)
{
    dwfl_end(file->session);
    if (file->printer)
        kernel_printer_close(file->printer);
    ARRAY_FREE(&file->functions);
    ARRAY_FREE(&file->names);
    free(file);
}
