#include "sources/pt/address_space.h"

#include "decode/support/text.h"
#include "sources/files/io.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

static const uint8_t no_build_id[BUILD_ID_BYTES];

size_t layout_read_memory(const struct layout *layout, uint64_t address, uint8_t *out, size_t size)
{
    const struct file_view *memory = layout->memory;
    size_t got = memory ? memory->read_at(memory->context, address, out, size) : 0;
    for (size_t i = 0; got == 0 && i < layout->furnisher->image_count; i++) {
        struct given_image *given = &layout->furnisher->images[i];
        got = given->is_dump ? dump_read(&given->dump, address, out, size) : 0;
        given->was_used |= got > 0;
    }
    return got;
}

size_t layout_read_files(const struct layout *layout, uint64_t address, uint8_t *out, size_t size)
{
    ARRAY_EACH (each, &layout->placements) {
        const struct placement *placement = *each;
        if (placement->supplies_code && range_holds(placement->range, address))
            return image_read(placement->image, placement->base, address - placement->base, out,
                              size);
    }
    return 0;
}

static struct placement *place(struct layout *layout, const struct pt_module *module)
{
    struct placement *placement = allocate_zeroed(1, sizeof *placement);
    *placement = (struct placement){{module->address, module->address + module->size},
                                    module->address - module->offset,
                                    .own_file = -1,
                                    .layout = layout};
    *ARRAY_PUSH(&layout->placements) = placement;
    return placement;
}

static void use_file(struct placement *placement, const struct image *image, const char *path,
                     const struct pt_module *module)
{
    placement->image = image;
    placement->base = image_base_in(image, module);
    placement->path = path;
    placement->supplies_code = true;
}

static bool has_build_id(const struct pt_module *module)
{
    return memcmp(module->build_id, no_build_id, BUILD_ID_BYTES) != 0;
}

static bool is_same_build(const struct image *image, const struct pt_module *module)
{
    return has_build_id(module) && memcmp(image->build_id, module->build_id, BUILD_ID_BYTES) == 0;
}

static bool fits(struct given_image *given, const struct pt_module *module)
{
    const struct image *image = &given->image;
    if (given->setting.has_address)
        return module->address == given->setting.address && module->offset == 0;
    if (is_same_build(image, module) && !is_kernel_address(module->address))
        return true;
    if (image->kind == IMAGE_RAW || !equal_ignoring_case(base_name(given->path), module->name))
        return false;
    if (image->kind == IMAGE_PE &&
        round_up((int64_t)image->size, CODE_PAGE_BYTES) !=
            round_up((int64_t)MIN(module->size, UINT32_MAX), CODE_PAGE_BYTES))
        snprintf(given->misfit, sizeof given->misfit,
                 "it is another build: %" PRIu64
                 " bytes when loaded, where the traced one had %" PRIu64,
                 image->size, module->size);
    else if (has_build_id(module))
        text_copy(given->misfit, sizeof given->misfit, "its build id is not the traced one's");
    else
        return true;
    return false;
}

static bool use_given(struct layout *layout, struct placement *placement,
                      const struct pt_module *module)
{
    for (size_t i = 0; i < layout->furnisher->image_count; i++) {
        struct given_image *given = &layout->furnisher->images[i];
        if (!given->is_dump && fits(given, module)) {
            use_file(placement, &given->image, given->path, module);
            placement->given = given;
            return true;
        }
    }
    return false;
}

/* A path from another machine's trace is believed only with its build id, and only a plain local
 * file is opened: a pipe would block, and a share would be sent the user's credentials. */
static bool use_local_file(struct layout *layout, struct placement *placement,
                           const struct pt_module *module)
{
    const char *path = module->path;
    struct fault fault;
    uv_fs_t request;
    if ((!layout->memory && !has_build_id(module)) || path[0] != '/' || strchr("/\\", path[1]))
        return false;
    bool is_plain = uv_fs_stat(NULL, &request, path, NULL) == 0 &&
                    (request.statbuf.st_mode & S_IFMT) == S_IFREG;
    uint64_t size = request.statbuf.st_size;
    uv_fs_req_cleanup(&request);
    if (!is_plain || (placement->own_file = io_open_for_reading(path)) < 0 ||
        !image_open(&placement->own_image, io_view(&placement->own_file, size), false, &fault) ||
        placement->own_image.kind == IMAGE_RAW ||
        !(layout->memory || is_same_build(&placement->own_image, module)))
        return false;
    use_file(placement, &placement->own_image, path, module);
    return true;
}

static size_t read_loaded(void *context, uint64_t offset, void *out, size_t size)
{
    const struct placement *placement = context;
    return layout_read_memory(placement->layout, placement->base + offset, out, size);
}

static void use_loaded(struct placement *placement)
{
    struct file_view view = {read_loaded, placement, placement->range.to - placement->base};
    struct fault fault;
    image_close(&placement->own_image);
    if (image_open(&placement->own_image, view, true, &fault) &&
        placement->own_image.kind != IMAGE_RAW)
        placement->image = &placement->own_image;
}

static bool has_module_for(const struct pt_snapshot *snapshot, struct given_image *given)
{
    ARRAY_EACH (module, &snapshot->modules)
        if (fits(given, module) || equal_ignoring_case(base_name(given->path), module->name))
            return true;
    return false;
}

static void add_own_modules(struct pt_snapshot *snapshot, struct given_image *given,
                            bool has_modules)
{
    const struct image *image = &given->image;
    ARRAY_EACH (module, &given->dump.modules)
        if (!pt_snapshot_module_at(snapshot, module->base))
            pt_snapshot_add_module(
                snapshot, (struct address_range){module->base, module->base + module->size}, 0,
                module->path);
    /* Windows moves nearly every image, so its own address is only a last resort. */
    bool has_own_address = !given->is_dump && !image->needs_base &&
                           !has_module_for(snapshot, given) &&
                           (image->kind == IMAGE_ELF || !has_modules);
    uint64_t base = given->setting.has_address ? given->setting.address : image->preferred_base;
    if (given->setting.has_address || has_own_address)
        pt_snapshot_add_module(snapshot, (struct address_range){base, base + image->size}, 0,
                               given->path);
}

void layout_build(struct layout *layout)
{
    struct pt_snapshot *snapshot = layout->snapshot;
    bool has_modules = snapshot->modules.count > 0;
    for (size_t i = 0; i < layout->furnisher->image_count; i++)
        add_own_modules(snapshot, &layout->furnisher->images[i], has_modules);
    ARRAY_EACH (module, &snapshot->modules) {
        struct placement *placement = place(layout, module);
        if (use_given(layout, placement, module) || use_local_file(layout, placement, module))
            continue;
        use_loaded(placement);
        placement->path = layout->memory ? module->path : NULL;
    }
}

void layout_free(struct layout *layout)
{
    ARRAY_EACH (placement, &layout->placements) {
        image_close(&(*placement)->own_image);
        if ((*placement)->own_file >= 0)
            io_close((*placement)->own_file);
        free(*placement);
    }
    ARRAY_FREE(&layout->placements);
}
