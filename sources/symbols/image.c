/* The last resort, on every system: names without lines, from the tables of a PE or ELF file. */
#include "decode/image/image.h"
#include "decode/image/reach.h"
#include "decode/support/text.h"
#include "sources/files/io.h"
#include "sources/symbols/provider.h"

struct open_image {
    struct image image; /* IMAGE_RAW when there is none */
    uv_file file;
};

struct image_names {
    struct open_image program, debug;
    const struct image *layout;      /* the program's, or else the debug file's */
    struct function_table functions; /* by offset in that layout */
    uint64_t module_offset;          /* of the module's base, likewise */
};

static void close_image(struct open_image *opened)
{
    image_close(&opened->image);
    if (opened->file >= 0)
        io_close(opened->file);
    *opened = (struct open_image){.file = -1};
}

/* Whatever is neither PE nor ELF, such as a PDB, is for others to read. */
static void open_image(struct open_image *opened, const char *path, struct fault *problem)
{
    uv_stat_t status;
    struct fault cause = {""};
    opened->file = path ? io_open_for_reading(path) : -1;
    if (opened->file >= 0 && io_status(opened->file, &status) == 0 &&
        !image_open(&opened->image, io_view(&opened->file, status.st_size), false, &cause))
        fault_set(problem, "%s gives no names, because %s", text_base_name(path), cause.text);
    if (fault_is_set(&cause) || opened->image.kind == IMAGE_RAW)
        close_image(opened);
}

static void close_file(void *file)
{
    struct image_names *names = file;
    close_image(&names->program);
    close_image(&names->debug);
    functions_free(&names->functions);
    free(names);
}

/* Both files give the same addresses, but need not count offsets from the same one. */
static uint64_t debug_base(const struct image_names *names)
{
    return names->debug.image.preferred_base - names->layout->preferred_base;
}

static void list_functions(struct image_names *names)
{
    image_list_functions(&names->program.image, 0, &names->functions);
    image_list_functions(&names->debug.image, debug_base(names), &names->functions);
    ARRAY_EACH (segment, &names->layout->segments) /* so that no function reaches past its end */
        if (segment->is_code && segment->loaded_size > 0)
            functions_add_symbol(&names->functions, segment->offset + segment->loaded_size,
                                 &(struct image_symbol){.kind = SYMBOL_ENTRY});
    functions_settle(&names->functions);
}

static void *open_file(const struct module *module, const struct symbol_files *files,
                       struct fault *problem)
{
    struct image_names *names = array_allocate(1, sizeof *names);
    open_image(&names->debug, files->debug, problem);
    open_image(&names->program, files->image, problem);
    names->layout = names->program.file >= 0 ? &names->program.image : &names->debug.image;
    if (names->layout->kind == IMAGE_RAW) {
        close_file(names);
        return NULL;
    }
    names->module_offset = module->base - image_base_in(names->layout, module);
    list_functions(names);
    return names;
}

static void look_up(void *file, uint64_t offset, struct symbol_name *name)
{
    struct image_names *names = file;
    offset += names->module_offset;
    const struct image_function *function = functions_find(&names->functions, offset);
    if (!function || !function->name)
        return;
    uint64_t start = function->address, size = function->size;
    if (function->is_entry_only)
        size = reach_from_entry(&names->program.image, start, size);
    if (offset - start >= size)
        return;
    frames_add(&name->frames, function_name(&names->functions, function), NULL, 0);
    name->frames.extent =
        (struct address_range){MAX(start, names->module_offset) - names->module_offset,
                               start + size - names->module_offset};
}

static bool find_symbol(void *file, const char *name, uint64_t *offset)
{
    const struct image_names *names = file;
    bool is_in_debug = image_find_symbol(&names->debug.image, name, offset);
    if (!is_in_debug && !image_find_symbol(&names->program.image, name, offset))
        return false;
    *offset += (is_in_debug ? debug_base(names) : 0) - names->module_offset;
    return true;
}

const struct symbol_provider image_provider = {
    .open = open_file, .look_up = look_up, .find_symbol = find_symbol, .close = close_file};
