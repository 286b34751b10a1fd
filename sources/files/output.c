#include "sources/files/output.h"

#include "decode/files/file_kind.h"
#include "decode/support/text.h"
#include "sources/files/io.h"
#include "sources/os.h"

#include <sys/stat.h>

#define OTHER_NAME_OR_FORCE "; choose another name, or replace it with --force"

static int path_status(const char *path, bool follow, uv_stat_t *status)
{
    uv_fs_t request;
    int result =
        follow ? uv_fs_stat(NULL, &request, path, NULL) : uv_fs_lstat(NULL, &request, path, NULL);
    *status = result == 0 ? request.statbuf : (uv_stat_t){0};
    uv_fs_req_cleanup(&request);
    return result;
}

bool output_is_same_file(const char *path, const char *other_path)
{
    uv_stat_t one, other;
    return path_status(path, true, &one) == 0 && path_status(other_path, true, &other) == 0 &&
           one.st_dev == other.st_dev && one.st_ino == other.st_ino;
}

const char *output_name(const struct output *output)
{
    return output->path ? output->path : "standard output";
}

static bool fail_to_write(const struct output *output, int error, struct fault *fault)
{
    return fault_set(fault, "cannot write %s: %s%s", output_name(output), uv_strerror(error),
                     io_remedy(error));
}

static void forget(struct output *output)
{
    free(output->path);
    free(output->draft);
    *output = (struct output){.file = -1};
}

static bool may_replace(const char *path, enum output_mode mode, struct fault *fault)
{
    uv_stat_t status;
    if (!(mode & OUTPUT_REPLACE_TEXT) || path_status(path, false, &status) != 0 ||
        (status.st_mode & S_IFMT) != S_IFREG || status.st_size == 0)
        return true;
    uv_file file = io_open_for_reading(path);
    const char *name =
        file < 0 ? "unreadable" : file_kind_name_if_precious(io_view(&file, status.st_size));
    if (file >= 0)
        io_close(file);
    return !name || fault_set(fault, "%s already exists, and is %s", path, name);
}

/* Replacing by a rename spares the old file until the new one is good, and writes through no
 * hard link. */
static uv_file create_draft(struct output *output, enum output_mode mode)
{
    struct bytes name = {0};
    bytes_printf(&name, "%s.%d.part", output->path, (int)uv_os_getpid());
    output->draft = (char *)name.items;
    return (mode & OUTPUT_PUBLIC ? os_create_public : os_create_private)(output->draft);
}

static uv_file open_path(struct output *output, enum output_mode mode)
{
    uv_stat_t status;
    output->is_regular = true;
    if (path_status(output->path, false, &status) != 0)
        return mode & OUTPUT_PUBLIC ? create_draft(output, mode) : os_create_private(output->path);
    switch (status.st_mode & S_IFMT) {
    case S_IFLNK: return UV_ELOOP;
    case S_IFDIR: return UV_EISDIR;
    case S_IFREG: return mode == OUTPUT_NEW ? UV_EEXIST : create_draft(output, mode);
    case S_IFCHR:
    case S_IFIFO: output->is_regular = false; return os_open_device(output->path);
    default: return UV_EINVAL;
    }
}

bool output_open(struct output *output, const char *path, enum output_mode mode,
                 struct fault *fault)
{
    *output = (struct output){.mode = mode};
    if (!path || strcmp(path, "-") == 0) {
        output->file = 1;
        return true;
    }
    if (!may_replace(path, mode, fault)) {
        text_append(fault->text, sizeof fault->text, OTHER_NAME_OR_FORCE);
        forget(output);
        return false;
    }
    output->path = array_duplicate(path, strlen(path) + 1);
    output->file = open_path(output, mode);
    if (output->file >= 0)
        return true;
    if (output->file == UV_EEXIST && !output->draft)
        fault_set(fault, "%s already exists" OTHER_NAME_OR_FORCE, path);
    else
        fail_to_write(output, output->file, fault);
    forget(output);
    return false;
}

bool output_commit(struct output *output, struct fault *fault)
{
    if (!output->draft)
        return true;
    if (!may_replace(output->path, output->mode, fault)) { /* it may have come in the meantime */
        text_append(fault->text, sizeof fault->text, "; the result is in %s", output->draft);
        return false;
    }
    uv_fs_t request;
    int error = uv_fs_rename(NULL, &request, output->draft, output->path, NULL);
    uv_fs_req_cleanup(&request);
    if (error)
        return fault_set(fault, "cannot replace %s: %s; the result is in %s", output->path,
                         uv_strerror(error), output->draft);
    free(output->draft);
    output->draft = NULL;
    return true;
}

bool output_write(struct output *output, const void *data, size_t size, struct fault *fault)
{
    int error = io_write(output->file, AT_CURRENT_POSITION, data, size);
    return error == 0 || fail_to_write(output, error, fault);
}

bool output_stream(struct output *output, const void *data, size_t size, struct fault *fault)
{
    int error = io_write(output->file, AT_CURRENT_POSITION, data, size);
    output->has_lost_reader = error == UV_EPIPE;
    return error == 0 || (!output->has_lost_reader && fail_to_write(output, error, fault));
}

bool output_close(struct output *output, struct fault *fault)
{
    int error = 0;
    if (output->is_regular) {
        uv_fs_t request;
        error = uv_fs_fdatasync(NULL, &request, output->file, NULL);
        uv_fs_req_cleanup(&request);
    }
    if (output->path)
        io_close(output->file);
    bool full = error == UV_ENOSPC || error == UV_EIO; /* some file systems cannot sync at all */
    bool done = full ? fail_to_write(output, error, fault) : output_commit(output, fault);
    forget(output);
    return done;
}

void output_discard(struct output *output)
{
    if (output->path)
        io_close(output->file);
    if (output->is_regular) {
        uv_fs_t request;
        uv_fs_unlink(NULL, &request, output->draft ? output->draft : output->path, NULL);
        uv_fs_req_cleanup(&request);
    }
    forget(output);
}
