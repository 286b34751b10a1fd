/* Names from a PDB. Microsoft's linker cannot write one that another program has open, so the file
 * is open only during a question, and only once that needs its bytes. */
#include "decode/image/pdb/pdb.h"

#include "decode/image/image.h"
#include "decode/image/pe.h"
#include "decode/support/text.h"
#include "sources/files/io.h"
#include "sources/symbols/provider.h"

struct pdb_file {
    char *path;
    struct build_identity identity;
    uv_file handle;   /* negative between questions */
    uv_stat_t status; /* when it was last seen to be of this build */
    struct pdb *pdb;
    struct fault loss; /* why it can be read no more */
    struct fault shortfall;
    char *image_path; /* NULL without an image, and once it has been read */
    struct function_table unwinding;
};

static bool is_of_the_build(struct pdb_file *file, uint64_t size)
{
    struct build_identity found = file->identity;
    if (!pdb_read_identity(io_view(&file->handle, size), &found, &file->loss))
        return false;
    return (memcmp(&found, &file->identity, sizeof found) == 0 &&
            (!file->pdb || size == file->status.st_size)) ||
           fault_set(&file->loss, "was replaced while it was in use");
}

static bool is_unchanged(const uv_stat_t *now, const uv_stat_t *before)
{
    return now->st_ino == before->st_ino && now->st_size == before->st_size &&
           now->st_mtim.tv_sec == before->st_mtim.tv_sec &&
           now->st_mtim.tv_nsec == before->st_mtim.tv_nsec;
}

static bool acquire(struct pdb_file *file)
{
    uv_stat_t status;
    if (file->handle >= 0 || fault_is_set(&file->loss))
        return !fault_is_set(&file->loss);
    file->handle = io_open_for_reading(file->path);
    int error = file->handle < 0 ? file->handle : io_status(file->handle, &status);
    if (error != 0)
        return fault_set(&file->loss, "can no longer be read (%s)", uv_strerror(error));
    if (!is_unchanged(&status, &file->status) && !is_of_the_build(file, status.st_size))
        return false;
    file->status = status;
    return true;
}

static void release(struct pdb_file *file)
{
    if (file->handle >= 0)
        io_close(file->handle);
    file->handle = -1;
}

static size_t read_at(void *context, uint64_t offset, void *out, size_t size)
{
    struct pdb_file *file = context;
    struct file_view view = io_view(&file->handle, file->status.st_size);
    return acquire(file) ? view.read_at(view.context, offset, out, size) : 0;
}

static void close_file(void *state)
{
    struct pdb_file *file = state;
    if (file->pdb)
        pdb_close(file->pdb);
    functions_free(&file->unwinding);
    free(file->image_path);
    free(file->path);
    free(file);
}

static void *open_file(const struct module *module, const struct symbol_files *files,
                       struct fault *problem)
{
    (void)module;
    /* MinGW's linker gives a GUID, but no PDB's name, to an image whose debug file is DWARF. */
    if (!files->debug || !identity_has_pdb(&files->identity) || !files->identity.pdb_name[0])
        return NULL;
    struct pdb_file *file = array_allocate(1, sizeof *file);
    file->path = text_duplicate(files->debug);
    file->image_path = text_duplicate(files->image);
    file->identity = files->identity;
    file->handle = -1;
    if (acquire(file))
        file->pdb = pdb_open((struct file_view){read_at, file, file->status.st_size}, &file->loss);
    release(file);
    if (file->pdb)
        return file;
    fault_set(problem, "%s %s", text_base_name(file->path), file->loss.text);
    close_file(file);
    return NULL;
}

/* The image may have been rebuilt since the search. */
static void read_unwinding(struct pdb_file *file)
{
    uv_stat_t status;
    struct image image = {0};
    uv_file handle = io_open_for_reading(file->image_path);
    if (handle >= 0 && io_status(handle, &status) == 0 &&
        image_open(&image, io_view(&handle, status.st_size), false, &(struct fault){""}) &&
        image.is_64_bit &&
        memcmp(image.identity.pdb_guid, file->identity.pdb_guid, PDB_GUID_BYTES) == 0 &&
        image.identity.pdb_age == file->identity.pdb_age)
        pe_list_unwinding(&image, 0, &file->unwinding);
    functions_settle(&file->unwinding);
    image_close(&image);
    if (handle >= 0)
        io_close(handle);
    free(file->image_path);
    file->image_path = NULL;
}

/* What one question found wrong is told with the answers that follow too. */
static void end_question(struct pdb_file *file)
{
    struct fault cause = file->loss;
    release(file);
    if (fault_is_set(&cause) || pdb_fell_short(file->pdb, &cause))
        fault_set(&file->shortfall, "%s %s", text_base_name(file->path), cause.text);
}

static void look_up(void *state, uint64_t offset, struct symbol_name *name)
{
    struct pdb_file *file = state;
    if (!pdb_look_up(file->pdb, offset, &name->frames)) {
        if (file->image_path)
            read_unwinding(file);
        pdb_correct(file->pdb, &file->unwinding, offset, &name->frames);
    }
    end_question(file);
    if (fault_is_set(&file->shortfall))
        name->damage = file->shortfall.text;
}

static bool find_member(void *state, const char *type, const char *member, uint32_t *bytes)
{
    struct pdb_file *file = state;
    bool is_found = pdb_find_member(file->pdb, type, member, bytes);
    end_question(file);
    return is_found;
}

static bool find_symbol(void *state, const char *name, uint64_t *offset)
{
    struct pdb_file *file = state;
    bool is_found = pdb_find_symbol(file->pdb, name, offset);
    end_question(file);
    return is_found;
}

const struct symbol_provider pdb_provider = {
    .open = open_file,
    .look_up = look_up,
    .find_member = find_member,
    .find_symbol = find_symbol,
    .close = close_file,
};
