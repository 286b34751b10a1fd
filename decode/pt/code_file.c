#include "decode/pt/code_file.h"

#include <intel-pt.h>

enum {
    WORTH_A_FILE_BYTES = 32 * 1024,
    /* Each change of section costs libipt a search, so near pages share one. */
    BRIDGED_GAP_BYTES = 2 * 1024 * 1024,
    BRIDGES_LIMIT_BYTES = 8 * 1024 * 1024,
    ENDLESS_PREFIX = 0x66, /* fills the gaps: a run of it is no instruction */
};

static const struct code_files *code_files;

void code_files_lend(const struct code_files *files)
{
    code_files = files;
}

static void map_code(struct code_file *self, const struct pt_snapshot *snapshot,
                     struct pt_image *image)
{
    struct code_section {
        uint64_t address, offset, size;
    } *last = NULL;
    ARRAY(struct code_section) sections = {0};
    struct bytes bytes = {0};
    size_t bridged = 0;
    const char *path;
    ARRAY_EACH (piece, &snapshot->code) {
        size_t gap = last ? (size_t)(piece->address - last->address - last->size) : SIZE_MAX;
        if (gap <= BRIDGED_GAP_BYTES && bridged + gap <= BRIDGES_LIMIT_BYTES) {
            memset(bytes_put_space(&bytes, gap), ENDLESS_PREFIX, gap);
            bridged += gap;
        } else {
            last = ARRAY_PUSH(&sections);
            *last = (struct code_section){piece->address, bytes.count, 0};
        }
        bytes_put(&bytes, piece->bytes, (size_t)piece->size);
        last->size = bytes.count - last->offset;
    }
    self->handle = code_files->create(bytes.items, bytes.count, &path);
    self->sections = self->handle ? pt_iscache_alloc(NULL) : NULL;
    /* Whatever fails here is left to the image's callback. */
    if (self->sections && pt_iscache_set_limit(self->sections, UINT32_MAX) >= 0) {
        ARRAY_EACH (section, &sections) {
            int id = pt_iscache_add_file(self->sections, path, section->offset, section->size,
                                         section->address);
            if (id >= 0)
                pt_image_add_cached(image, self->sections, id, NULL);
        }
    }
    ARRAY_FREE(&sections);
    ARRAY_FREE(&bytes);
}

void code_file_open(struct code_file *file, const struct pt_snapshot *snapshot,
                    struct pt_image *image)
{
    *file = (struct code_file){0};
    if (code_files && snapshot->code.count > 0 && snapshot->trace.count >= WORTH_A_FILE_BYTES)
        map_code(file, snapshot, image);
}

void code_file_close(struct code_file *file)
{
    pt_iscache_free(file->sections);
    if (file->handle)
        code_files->remove(file->handle);
}
