/* Names from ELF files and their DWARF, through libdw. */
#include "decode/support/text.h"
#include "sources/linux/symbols/function_index.h"
#include "sources/symbols/provider.h"

#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

struct elf_symbols {
    struct function_index index; /* libdw itself would scan all functions each time */
    Dwfl *session;
    Dwfl_Module *module;
    Dwarf_Addr start;
};

static void read_elf(struct elf_symbols *file, const char *path)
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
            function_index_add(&file->index, address - file->start, symbol.st_size, name,
                               GELF_ST_BIND(symbol.st_info) == STB_LOCAL);
    }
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
static void find_line(struct elf_symbols *file, Dwarf_Addr address, struct source_frame *frame)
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
        frame->path = (char *)path;
        frame->line = (uint32_t)line;
    }
}

static void look_up(void *state, uint64_t offset, struct symbol_name *name)
{
    struct elf_symbols *file = state;
    const struct indexed_function *function = function_index_at(&file->index, offset);
    struct source_frame frame = {0};
    /* In a stripped file, what follows a function without a size is anyone's guess. */
    if (function && offset - (uint64_t)function->offset < (function->size ? function->size : 64))
        frame.function = (char *)function_index_name(&file->index, function);
    find_line(file, file->start + offset, &frame);
    frames_add(&name->frames, frame.function, frame.path, frame.line);
}

static void close_file(void *state)
{
    struct elf_symbols *file = state;
    dwfl_end(file->session);
    function_index_free(&file->index);
    free(file);
}

static bool is_build_of(const struct elf_symbols *file, const struct module *module)
{
    struct build_identity found = {0};
    const unsigned char *id;
    int length = dwfl_module_build_id(file->module, &id, &(GElf_Addr){0});
    if (length > 0)
        identity_set_build_id(&found, id, (size_t)length);
    return !module_has_build_id(module) || module_build_id_is(module, &found);
}

static void *open_file(const struct module *module, const struct symbol_files *files,
                       struct fault *problem)
{
    (void)problem;
    if (!files->image)
        return NULL;
    struct elf_symbols *file = array_allocate(1, sizeof *file);
    read_elf(file, files->image);
    if (!file->module || !is_build_of(file, module)) {
        close_file(file);
        return NULL;
    }
    function_index_sort(&file->index);
    return file;
}

const struct symbol_provider elf_provider = {
    .open = open_file, .look_up = look_up, .close = close_file};
