/* What a file is, and whether it is of a module's build. A fault's text is what follows the file's
 * name in a clause, as in "is cut short". */
#pragma once

#include "decode/image/module.h"
#include "decode/support/fault.h"
#include "decode/support/file_view.h"
#include "sources/symbols/stores/keys.h"

enum candidate_kind { CANDIDATE_ELF, CANDIDATE_PE, CANDIDATE_PDB };
/* How well a file can name code, worst first. */
enum symbol_detail { DETAIL_EXPORTS, DETAIL_FUNCTIONS, DETAIL_LINES };

struct candidate {
    enum candidate_kind kind;
    enum symbol_detail detail;
    struct build_identity identity;
    uint64_t loaded_bytes;
    bool has_code; /* which a debug file has not */
    bool is_cut;
    char link[CODEVIEW_BYTES]; /* a PE file's path of its PDB, or an ELF file's debug link */
    uint32_t link_crc;
};

bool candidate_read(struct candidate *candidate, struct file_view file, struct fault *fault);
/* It opens only a regular file. Where there is nothing at all, it fails without a fault. */
bool candidate_read_path(struct candidate *candidate, const char *path, struct fault *fault);
/* Whether the file has the checksum that a debug link gives. It reads all of it. */
bool candidate_has_crc(const char *path, uint32_t crc);

/* Whether the module has anything by which a file can be proved to be of its build. */
bool candidate_can_match(const struct module *module);
/* For a module that has nothing of the kind: false when even its size shows another build. */
bool candidate_fits(const struct candidate *candidate, const struct module *module,
                    struct fault *fault);
/* Whether it is whole, and proved to be of the module's build. */
bool candidate_matches(const struct candidate *candidate, const struct module *module,
                       struct fault *fault);
/* The same, and also of the kind that a store keeps under that key. */
bool candidate_is_for_key(const struct candidate *candidate, const struct store_key *key,
                          const struct module *module, struct fault *fault);
