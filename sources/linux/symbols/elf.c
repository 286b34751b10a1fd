/* Names from a build's ELF files: from their DWARF, and from their symbol tables. */
#include "decode/support/text.h"
#include "sources/linux/symbols/debug_info.h"
#include "sources/linux/symbols/elf_object.h"
#include "sources/linux/symbols/elf_symbols.h"
#include "sources/symbols/provider.h"

struct elf_build {
    struct elf_file image, debug, embedded; /* any may be closed */
    struct elf_symbols symbols;
    struct debug_info *info; /* or NULL */
    struct fault damage;
};

static bool is_mangled(const char *name)
{
    return text_starts_with(name, "_Z") || text_starts_with(name, "_R");
}

/* DWARF has the name in the source, which may be a library's inner one, as __libc_malloc is. And
 * for a C++ function that only its own file can call, it may lack the linkage name. */
static bool symbol_is_better(const char *in_dwarf, const char *symbol)
{
    if (text_starts_with(symbol, in_dwarf) && strchr(".", symbol[strlen(in_dwarf)]))
        return false;
    return !is_mangled(in_dwarf) && (!in_dwarf[0] || in_dwarf[0] == '_' || is_mangled(symbol));
}

static void rename_outermost(struct source_frames *frames, const char *symbol, size_t length)
{
    struct source_frame *frame = &frames->items[frames->count - 1];
    free(frame->function);
    frame->function = text_duplicate(symbol);
    frame->function[length] = '\0';
}

static void look_up(void *state, uint64_t offset, struct symbol_name *name)
{
    struct elf_build *build = state;
    struct source_frames *frames = &name->frames;
    struct address_range extent;
    uint64_t start = offset;
    if (build->info)
        debug_info_look_up(build->info, offset, frames, &start);
    if (fault_is_set(&build->damage))
        name->damage = build->damage.text;
    const char *symbol = elf_symbols_at(&build->symbols, start, &extent);
    if (!symbol)
        return;
    if (frames->extent.to == 0) {
        frames->extent = extent;
        if (frames->count == 0)
            frames_add(frames, NULL, NULL, 0);
        rename_outermost(frames, symbol, strlen(symbol));
    } else if (extent.from == start && symbol_is_better(frames_function(frames), symbol)) {
        /* After a dot comes what the compiler made of it, such as .part.0 or .constprop.0. */
        rename_outermost(frames, symbol, strcspn(symbol, frames_function(frames)[0] ? "." : ""));
    }
}

static bool find_symbol(void *state, const char *name, uint64_t *offset)
{
    const struct elf_build *build = state;
    return elf_symbols_find(&build->symbols, name, offset);
}

static void close_build(void *state)
{
    struct elf_build *build = state;
    debug_info_close(build->info);
    elf_symbols_free(&build->symbols);
    elf_file_close(&build->embedded);
    elf_file_close(&build->debug);
    elf_file_close(&build->image);
    free(build);
}

/* It may have been replaced since the search. */
static void open_part(struct elf_build *build, struct elf_file *file, const char *path,
                      const char *name, const struct build_identity *identity)
{
    const struct module wanted = {.identity = *identity};
    if (!path || !elf_file_open(file, path, name, &build->damage))
        return;
    if (file->is_cut)
        fault_set(&build->damage, "%s is cut short", file->name);
    else if (file->has_lost_sections)
        fault_set(&build->damage, "the section headers of %s are damaged", file->name);
    if (module_has_build_id(&wanted) && file->identity.build_id_bytes > 0 &&
        !module_build_id_is(&wanted, &file->identity)) {
        fault_set(&build->damage, "%s is of another build", file->name);
        elf_file_close(file);
    }
}

/* An image that was prelinked has moved since its debug file was made. */
static void align_with_image(struct elf_file *file, const struct elf_file *image)
{
    GElf_Shdr own, images;
    if (elf_file_find_section(file, ".text", &own) &&
        elf_file_find_section(image, ".text", &images))
        file->base = image->base + own.sh_addr - images.sh_addr;
}

static void add_symbols(struct elf_build *build, struct elf_file *file, const struct module *module)
{
    if (!file->elf)
        return;
    elf_object_lay_out(file);
    align_with_image(file, &build->image);
    if (!elf_symbols_add(&build->symbols, file, module->base))
        fault_set(&build->damage, "the symbol table of %s is damaged", file->name);
}

static void read_build(struct elf_build *build, const struct module *module)
{
    GElf_Shdr header;
    if (!build->debug.elf && elf_file_find_section(&build->image, ".gnu_debugdata", &header) &&
        !elf_file_open_embedded(&build->embedded, &build->image))
        fault_set(&build->damage, "the section .gnu_debugdata of %s is damaged", build->image.name);
    add_symbols(build, &build->image, module);
    add_symbols(build, &build->debug, module);
    add_symbols(build, &build->embedded, module);
    elf_symbols_settle(&build->symbols, &build->image);
    build->info = debug_info_open(&build->debug, module, &build->damage);
    if (!build->info)
        build->info = debug_info_open(&build->image, module, &build->damage);
}

static bool detach(struct elf_build *build, struct elf_file *file)
{
    return elf_file_detach(file) ||
           fault_set(&build->damage, "%s changed while it was read", file->name);
}

static void *open_build(const struct module *module, const struct symbol_files *files,
                        struct fault *problem)
{
    struct elf_build *build = array_allocate(1, sizeof *build);
    char debug_name[2 * MODULE_NAME_BYTES] = "the debug file of ";
    text_append(debug_name, sizeof debug_name, "%s", module_name(module));
    open_part(build, &build->image, files->image, module_name(module), &files->identity);
    open_part(build, &build->debug, files->debug, debug_name, &files->identity);
    if (build->image.elf || build->debug.elf) {
        read_build(build, module);
        if (detach(build, &build->image) && detach(build, &build->debug))
            return build;
    }
    *problem = build->damage;
    close_build(build);
    return NULL;
}

const struct symbol_provider elf_provider = {
    .open = open_build, .look_up = look_up, .find_symbol = find_symbol, .close = close_build};
