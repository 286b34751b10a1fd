#include "sources/pt/address_space.h"

#include "decode/dump/memory.h"
#include "decode/support/text.h"
#include "sources/files/io.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

size_t address_space_read_memory(const struct address_space *space, uint64_t address, uint8_t *out,
                                 size_t size)
{
    const struct file_view *memory = space->memory;
    size_t got = memory ? memory->read_at(memory->context, address, out, size) : 0;
    for (size_t i = 0; got == 0 && i < space->image_count; i++) {
        struct given_image *given = &space->images[i];
        got = given->is_dump ? dump_read(&given->dump, address, out, size) : 0;
        given->was_used |= got > 0;
    }
    return got;
}

size_t address_space_read_files(const struct address_space *space, uint64_t address, uint8_t *out,
                                size_t size)
{
    ARRAY_EACH (each, &space->mappings) {
        const struct pt_mapping *mapping = *each;
        if (mapping->supplies_code && range_holds(mapping->range, address))
            return image_read(mapping->image, mapping->base, address - mapping->base, out, size);
    }
    return 0;
}

static struct pt_mapping *place(struct address_space *space, const struct module *module)
{
    struct pt_mapping *mapping = array_allocate(1, sizeof *mapping);
    *mapping = (struct pt_mapping){module_range(module), module->base - module->file_offset,
                                   .own_file = -1, .space = space};
    *ARRAY_PUSH(&space->mappings) = mapping;
    return mapping;
}

static void use_file(struct pt_mapping *mapping, const struct image *image, const char *path,
                     const struct module *module)
{
    mapping->image = image;
    mapping->base = image_base_in(image, module);
    mapping->path = path;
    mapping->supplies_code = true;
}

static bool fits(struct given_image *given, const struct module *module)
{
    const struct image *image = &given->image;
    if (given->setting.has_address)
        return module->base == given->setting.address && module->file_offset == 0;
    if (module_build_id_is(module, &image->identity) && !is_kernel_address(module->base))
        return true;
    if (image->kind == IMAGE_RAW ||
        !text_equal_ignoring_case(text_base_name(given->path), pt_module_name(module).text))
        return false;
    if (image->kind == IMAGE_PE &&
        round_up((int64_t)image->size, CODE_PAGE_BYTES) !=
            round_up((int64_t)MIN(module->size, UINT32_MAX), CODE_PAGE_BYTES))
        snprintf(given->misfit, sizeof given->misfit,
                 "it is another build: %" PRIu64
                 " bytes when loaded, where the traced one had %" PRIu64,
                 image->size, module->size);
    else if (module_has_build_id(module))
        text_copy(given->misfit, sizeof given->misfit, "its build id is not the traced one's");
    else
        return true;
    return false;
}

static bool use_given(struct address_space *space, struct pt_mapping *mapping,
                      const struct module *module)
{
    for (size_t i = 0; i < space->image_count; i++) {
        struct given_image *given = &space->images[i];
        if (!given->is_dump && fits(given, module)) {
            use_file(mapping, &given->image, given->path, module);
            mapping->given = given;
            return true;
        }
    }
    return false;
}

/* A path from another machine's trace is believed only with its build id, and only a plain local
 * file is opened: a pipe would block, and a share would be sent the user's credentials. */
static bool use_local_file(struct address_space *space, struct pt_mapping *mapping,
                           const struct module *module)
{
    const char *path = module->path;
    struct fault fault;
    uv_fs_t target;
    if ((!space->memory && !module_has_build_id(module)) || path[0] != '/' ||
        strchr("/\\", path[1]))
        return false;
    bool is_plain =
        uv_fs_stat(NULL, &target, path, NULL) == 0 && (target.statbuf.st_mode & S_IFMT) == S_IFREG;
    uint64_t size = target.statbuf.st_size;
    uv_fs_req_cleanup(&target);
    if (!is_plain || (mapping->own_file = io_open_for_reading(path)) < 0 ||
        !image_open(&mapping->own_image, io_view(&mapping->own_file, size), false, &fault) ||
        mapping->own_image.kind == IMAGE_RAW ||
        !(space->memory || module_build_id_is(module, &mapping->own_image.identity)))
        return false;
    use_file(mapping, &mapping->own_image, path, module);
    return true;
}

static size_t read_loaded(void *context, uint64_t offset, void *out, size_t size)
{
    const struct pt_mapping *mapping = context;
    return address_space_read_memory(mapping->space, mapping->base + offset, out, size);
}

static void use_loaded(struct pt_mapping *mapping)
{
    struct file_view view = {read_loaded, mapping, mapping->range.to - mapping->base};
    struct fault fault;
    image_close(&mapping->own_image);
    if (image_open(&mapping->own_image, view, true, &fault) && mapping->own_image.kind != IMAGE_RAW)
        mapping->image = &mapping->own_image;
}

static bool has_module_for(const struct pt_snapshot *snapshot, struct given_image *given)
{
    ARRAY_EACH (module, &snapshot->modules)
        if (fits(given, module) ||
            text_equal_ignoring_case(text_base_name(given->path), pt_module_name(module).text))
            return true;
    return false;
}

static void add_own_modules(struct pt_snapshot *snapshot, struct given_image *given,
                            bool has_modules)
{
    const struct image *image = &given->image;
    ARRAY_EACH (module, &given->dump.modules)
        if (!pt_snapshot_module_at(snapshot, module->base))
            pt_snapshot_add_module(snapshot, module);
    /* Windows moves nearly every image, so its own address is only a last resort. */
    bool has_own_address = !given->is_dump && !image->needs_base &&
                           !has_module_for(snapshot, given) &&
                           (image->kind == IMAGE_ELF || !has_modules);
    uint64_t base = given->setting.has_address ? given->setting.address : image->preferred_base;
    if (given->setting.has_address || has_own_address)
        pt_snapshot_add_module(snapshot, &(struct module){base, image->size, .path = given->path});
}

void address_space_build(struct address_space *space)
{
    struct pt_snapshot *snapshot = space->snapshot;
    bool has_modules = snapshot->modules.count > 0;
    for (size_t i = 0; i < space->image_count; i++)
        add_own_modules(snapshot, &space->images[i], has_modules);
    ARRAY_EACH (module, &snapshot->modules) {
        struct pt_mapping *mapping = place(space, module);
        if (use_given(space, mapping, module) || use_local_file(space, mapping, module))
            continue;
        use_loaded(mapping);
        mapping->path = space->memory ? module->path : NULL;
    }
}

void address_space_free(struct address_space *space)
{
    ARRAY_EACH (mapping, &space->mappings) {
        image_close(&(*mapping)->own_image);
        if ((*mapping)->own_file >= 0)
            io_close((*mapping)->own_file);
        free(*mapping);
    }
    ARRAY_FREE(&space->mappings);
}
