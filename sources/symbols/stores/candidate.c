#include "sources/symbols/stores/candidate.h"

#include "decode/image/elf.h"
#include "decode/image/image.h"
#include "decode/image/pdb/pdb.h"
#include "decode/support/crc.h"
#include "decode/support/text.h"
#include "sources/files/io.h"

#include <inttypes.h>
#include <sys/stat.h>

enum { PAGE_BYTES = 4096, SHORT_ID_DIGITS = 8 };

static bool lies_in_file(const struct image *image, uint64_t offset, uint64_t size)
{
    return size == 0 || (offset <= image->file.size && size <= image->file.size - offset);
}

/* A debug file keeps the program's segments, but they are empty or hold other bytes. */
static bool has_elf_code(const struct image *image)
{
    static const uint8_t unwinding_start[] = {1, 0x1b};
    uint8_t start[sizeof unwinding_start] = {0};
    if (image->unwinding.offset > 0) {
        image_read(image, image->preferred_base, image->unwinding.offset, start, sizeof start);
        return memcmp(start, unwinding_start, sizeof start) == 0;
    }
    ARRAY_EACH (segment, &image->segments)
        if (segment->is_code && segment->size > 0)
            return lies_in_file(image, segment->file_offset, segment->size);
    return false;
}

static void describe_elf(struct candidate *candidate, const struct image *image)
{
    struct elf_debugging debugging = elf_read_debugging(image);
    candidate->kind = CANDIDATE_ELF;
    /* The file that dwz makes may hold only strings. */
    bool is_shared = image->segments.count == 0 && !debugging.has_symbol_table;
    candidate->detail = debugging.has_dwarf || is_shared ? DETAIL_LINES
                        : debugging.has_symbol_table     ? DETAIL_FUNCTIONS
                                                         : DETAIL_EXPORTS;
    candidate->has_code = has_elf_code(image);
    candidate->is_cut = !lies_in_file(image, image->sections.offset,
                                      image->sections.size * (image->is_64_bit ? 64 : 40));
    text_copy(candidate->link, sizeof candidate->link, debugging.link_name);
    candidate->link_crc = debugging.link_crc;
}

static void describe_pe(struct candidate *candidate, const struct image *image)
{
    candidate->kind = CANDIDATE_PE;
    candidate->has_code = true;
    ARRAY_EACH (segment, &image->segments)
        candidate->is_cut |= !lies_in_file(image, segment->file_offset, segment->size);
    text_copy(candidate->link, sizeof candidate->link, image->pdb_path);
}

/* The reader of PDBs speaks for their kin: older, portable and compressed ones. */
static bool read_pdb(struct candidate *candidate, struct file_view file, struct fault *fault)
{
    static const char *const kin[] = {"Micr", "BSJB", "MSCF", NULL};
    char start[5] = "";
    file.read_at(file.context, 0, start, sizeof start - 1);
    if (!text_is_among(start, kin))
        return fault_set(fault, "is %snot a program, a debug file or a PDB",
                         start[0] == '<' ? "a web page, " : "");
    candidate->kind = CANDIDATE_PDB;
    candidate->detail = DETAIL_LINES;
    return pdb_read_identity(file, &candidate->identity, fault);
}

bool candidate_read(struct candidate *candidate, struct file_view file, struct fault *fault)
{
    struct image image;
    struct fault why = {""};
    bool is_open = image_open(&image, file, false, &why);
    /* A kernel module has nothing to load, and nor has the DWARF that dwz puts in a shared file. */
    is_open |= image.segments.count == 0 && image.identity.build_id_bytes > 0;
    *candidate = (struct candidate){.identity = image.identity, .loaded_bytes = image.size};
    if (is_open && image.kind == IMAGE_ELF)
        describe_elf(candidate, &image);
    else if (is_open && image.kind == IMAGE_PE)
        describe_pe(candidate, &image);
    image_close(&image);
    if (image.kind != IMAGE_RAW)
        return is_open || fault_set(fault, "cannot be used: %s", why.text);
    return read_pdb(candidate, file, fault);
}

static bool is_regular(const uv_stat_t *status)
{
    return (status->st_mode & S_IFMT) == S_IFREG;
}

/* Merely opening a device may act on it, and reading a file of /proc, which has no size, may block.
 * Returns a negative number on failure. */
static uv_file open_regular(const char *path, uint64_t *size, struct fault *fault)
{
    uv_fs_t request;
    uv_file file = uv_fs_stat(NULL, &request, path, NULL);
    uv_stat_t status = file == 0 ? request.statbuf : (uv_stat_t){0};
    uv_fs_req_cleanup(&request);
    if (file < 0)
        return file;
    if (!is_regular(&status) || status.st_size == 0) {
        fault_set(fault, is_regular(&status) ? "is empty" : "is not a regular file");
        return UV_EINVAL;
    }
    int flags = UV_FS_O_RDONLY | UV_FS_O_NONBLOCK | UV_FS_O_NOCTTY; /* in case it was swapped */
    file = uv_fs_open(NULL, &request, path, flags, 0, NULL);
    uv_fs_req_cleanup(&request);
    if (file < 0)
        fault_set(fault, "cannot be read: %s", uv_strerror(file));
    *size = status.st_size;
    return file;
}

bool candidate_read_path(struct candidate *candidate, const char *path, struct fault *fault)
{
    uint64_t size = 0;
    uv_file file = open_regular(path, &size, fault);
    if (file < 0)
        return false;
    bool is_read = candidate_read(candidate, io_view(&file, size), fault);
    io_close(file);
    return is_read;
}

bool candidate_has_crc(const char *path, uint32_t crc)
{
    uint64_t size = 0;
    uv_file file = open_regular(path, &size, &(struct fault){""});
    if (file < 0)
        return false;
    bool has_it = crc_of_file(io_view(&file, size)) == crc;
    io_close(file);
    return has_it;
}

bool candidate_can_match(const struct module *module)
{
    return module_has_build_id(module) || identity_has_pdb(&module->identity) ||
           module->identity.timestamp || module->identity.checksum;
}

/* Shows both identities as far as it takes to tell them apart. */
static bool refuse_id(enum key_kind kind, const char *what, const struct candidate *candidate,
                      const struct module *module, struct fault *fault)
{
    char found[KEY_ID_BYTES], wanted[KEY_ID_BYTES];
    int same = 0;
    key_format_id(kind, &(struct module){.identity = candidate->identity}, found);
    key_format_id(kind, module, wanted);
    while (found[same] && found[same] == wanted[same])
        same++;
    int digits = MAX(SHORT_ID_DIGITS, same + 1);
    return fault_set(fault, "does not match: it is of another build (%s %.*s, not %.*s)", what,
                     digits, found[0] ? found : "none", digits, wanted);
}

static bool refuse_number(const char *what, uint64_t found, uint64_t wanted, struct fault *fault)
{
    return fault_set(fault,
                     "does not match: it is of another build (%s %#" PRIx64 ", not %#" PRIx64 ")",
                     what, found, wanted);
}

static bool has_same_pdb(const struct candidate *candidate, const struct module *module,
                         struct fault *fault)
{
    const struct build_identity *found = &candidate->identity, *wanted = &module->identity;
    if (memcmp(found->pdb_guid, wanted->pdb_guid, PDB_GUID_BYTES) != 0)
        return refuse_id(KEY_PDB, "GUID", candidate, module, fault);
    return found->pdb_age == wanted->pdb_age ||
           fault_set(fault,
                     "does not match: it is of another build (age %" PRIu32 ", not %" PRIu32 ")",
                     found->pdb_age, wanted->pdb_age);
}

/* Some captures give the size in whole pages, and a mere mapping has a size of its own. */
bool candidate_fits(const struct candidate *candidate, const struct module *module,
                    struct fault *fault)
{
    return candidate->kind != CANDIDATE_PE || module->size == 0 || module->file_offset > 0 ||
           (candidate->loaded_bytes - 1) / PAGE_BYTES == (module->size - 1) / PAGE_BYTES ||
           refuse_number("size", candidate->loaded_bytes, module->size, fault);
}

/* Two builds of one second may have one stamp, so a GUID has the last word. Signing a file changes
 * its checksum, which therefore counts only where there is nothing else. */
static bool is_same_pe(const struct candidate *candidate, const struct module *module,
                       struct fault *fault)
{
    const struct build_identity *found = &candidate->identity, *wanted = &module->identity;
    if (identity_has_pdb(wanted) && (identity_has_pdb(found) || !wanted->timestamp))
        return has_same_pdb(candidate, module, fault);
    if (wanted->timestamp && found->timestamp != wanted->timestamp)
        return refuse_number("time stamp", found->timestamp, wanted->timestamp, fault);
    if (!wanted->timestamp && found->checksum != wanted->checksum)
        return refuse_number("checksum", found->checksum, wanted->checksum, fault);
    return candidate_fits(candidate, module, fault);
}

bool candidate_matches(const struct candidate *candidate, const struct module *module,
                       struct fault *fault)
{
    if (candidate->is_cut)
        return fault_set(fault, "is cut short");
    if (!candidate_can_match(module))
        return fault_set(fault, "is not used, since the capture does not say which build of %s ran",
                         module_name(module));
    if (module_has_build_id(module) != (candidate->kind == CANDIDATE_ELF))
        return fault_set(fault, "does not match: it is for another system");
    if (candidate->kind == CANDIDATE_ELF)
        return module_build_id_is(module, &candidate->identity) ||
               refuse_id(KEY_ELF, "build id", candidate, module, fault);
    if (candidate->kind == CANDIDATE_PE)
        return is_same_pe(candidate, module, fault);
    if (identity_has_pdb(&module->identity))
        return has_same_pdb(candidate, module, fault);
    return fault_set(fault,
                     "cannot be matched, since the capture has no GUID for it; give --symbols the "
                     "%s that ran as well",
                     module_name(module));
}

bool candidate_is_for_key(const struct candidate *candidate, const struct store_key *key,
                          const struct module *module, struct fault *fault)
{
    return candidate_matches(candidate, module, fault) &&
           ((candidate->kind == CANDIDATE_PDB) == (key->kind == KEY_PDB) ||
            fault_set(fault, "is another kind of file than was asked for"));
}
