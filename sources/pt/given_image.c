#include "sources/pt/given_image.h"

#include "decode/support/text.h"
#include "sources/files/io.h"

#include <sys/stat.h>

static char *make_whole(const char *path)
{
    uv_fs_t request;
    char *whole =
        text_duplicate(uv_fs_realpath(NULL, &request, path, NULL) < 0 ? path : request.ptr);
    uv_fs_req_cleanup(&request);
    return whole;
}

bool given_image_open(struct given_image *given, const struct image_setting *setting,
                      struct fault *fault)
{
    uint8_t start[64];
    uv_stat_t status;
    *given = (struct given_image){.path = array_allocate(setting->path_length + 1, 1),
                                  .setting = *setting};
    memcpy(given->path, setting->path, setting->path_length);
    given->whole_path = make_whole(given->path);
    given->file = io_open_for_reading(given->path);
    if (given->file < 0)
        return fault_set(fault, "%s", uv_strerror(given->file));
    if (io_status(given->file, &status) < 0 || (status.st_mode & S_IFMT) != S_IFREG)
        return fault_set(fault, "it is not a file; name each program, library or dump");
    struct file_view view = io_view(&given->file, status.st_size);
    given->is_dump = dump_recognise(start, view.read_at(view.context, 0, start, sizeof start));
    if (given->is_dump && given->setting.has_address)
        return fault_set(fault, "a dump has its own addresses, so leave out the @");
    if (given->is_dump)
        return dump_open(&given->dump, view, fault);
    return image_open(&given->image, view, false, fault) &&
           (!given->image.is_arm64 ||
            fault_set(fault, "it is for ARM64, and Intel PT traces x86 code")) &&
           (given->image.kind != IMAGE_RAW || given->setting.has_address ||
            fault_set(fault,
                      "it is not an ELF file, a Windows program or a dump; for raw code, say "
                      "where it lies, as in FILE@0x401000"));
}

void given_image_close(struct given_image *given)
{
    if (given->is_dump)
        dump_close(&given->dump);
    image_close(&given->image);
    if (given->file >= 0)
        io_close(given->file);
    free(given->path);
    free(given->whole_path);
}
