#include "sources/symbols/stores/choice.h"

#include "decode/support/text.h"

#include <stdlib.h>
#include <string.h>

void choice_free(struct file_choice *choice)
{
    free(choice->image_path);
    free(choice->debug_path);
}

void choice_refuse(struct file_choice *choice, enum concern concern, const char *name,
                   const char *why)
{
    if (concern <= choice->concern)
        return;
    choice->concern = concern;
    fault_set(&choice->refusal, "%s %s", name, why);
}

void choice_forget_refusal(struct file_choice *choice)
{
    choice->concern = CONCERN_NONE;
    choice->refusal.text[0] = '\0';
}

static void add_identity(struct build_identity *identity, const struct build_identity *image)
{
    if (image->build_id_bytes > 0)
        identity_set_build_id(identity, image->build_id, image->build_id_bytes);
    if (identity_has_pdb(image) && !(identity_has_pdb(identity) && identity->pdb_name[0]))
        identity_set_pdb(identity, image->pdb_guid, image->pdb_age, image->pdb_name);
    identity->timestamp = identity->timestamp ? identity->timestamp : image->timestamp;
    identity->checksum = identity->checksum ? identity->checksum : image->checksum;
}

static void take(struct file_choice *choice, const char *path, const struct candidate *candidate,
                 bool is_image)
{
    if (is_image) {
        choice->image_path = text_duplicate(path);
        choice->image = *candidate;
        add_identity(&choice->module.identity, &candidate->identity);
    }
    if (candidate->detail <= choice->detail)
        return;
    choice->detail = candidate->detail;
    free(choice->debug_path);
    choice->debug_path = is_image ? NULL : text_duplicate(path);
}

/* Without a build id, only the checksum in the image's debug link can tell. */
static bool matches(const struct file_choice *choice, const char *path,
                    const struct candidate *candidate, struct fault *why)
{
    if (candidate->kind != CANDIDATE_ELF || candidate->identity.build_id_bytes > 0 ||
        choice->image.kind != CANDIDATE_ELF || !choice->image.link[0])
        return candidate_matches(candidate, &choice->module, why);
    return candidate_has_crc(path, choice->image.link_crc) ||
           fault_set(why, "does not match: it lacks the checksum that %s gives for it",
                     module_name(&choice->module));
}

/* A store's name for an ELF file, which is all or part of a build id, would tell the user little.
 */
static void refuse_path(struct file_choice *choice, enum concern concern, const char *path,
                        const struct fault *why)
{
    char name[sizeof why->text] = "";
    if (choice_is_namesake(choice, text_base_name(path)))
        text_copy(name, sizeof name, text_base_name(path));
    else
        text_append(name, sizeof name, "the file kept for %s", module_name(&choice->module));
    if (fault_is_set(why))
        choice_refuse(choice, concern, name, why->text);
}

void choice_offer(struct file_choice *choice, const char *path, enum concern concern)
{
    struct candidate candidate;
    struct fault why = {""};
    if (choice->image_path && strcmp(path, choice->image_path) == 0)
        return;
    if (!candidate_read_path(&candidate, path, &why)) {
        refuse_path(choice, concern, path, &why);
        return;
    }
    /* Such a file may be the image itself, by another path. */
    if (choice->image_path && candidate.detail <= choice->detail &&
        !candidate_can_match(&choice->module))
        return;
    if (matches(choice, path, &candidate, &why))
        take(choice, path, &candidate, candidate.has_code && !choice->image_path);
    else
        refuse_path(choice, concern, path, &why);
}

/* Code may also be mapped from a file of any other kind, which is no cause for complaint. */
void choice_offer_own(struct file_choice *choice, const char *path, enum concern concern)
{
    struct candidate candidate;
    struct fault why = {""};
    bool needs_proof = candidate_can_match(&choice->module);
    if (!candidate_read_path(&candidate, path, &why)) {
        refuse_path(choice, needs_proof ? concern : CONCERN_NONE, path, &why);
        return;
    }
    candidate.is_cut = false; /* what the loader needs is there */
    if (needs_proof ? candidate_matches(&candidate, &choice->module, &why)
                    : candidate_fits(&candidate, &choice->module, &why))
        take(choice, path, &candidate, candidate.kind != CANDIDATE_PDB);
    else
        refuse_path(choice, concern, path, &why);
}

/* Whether `name` is the first `length` bytes of `stem` and then the ending. */
static bool is_joined(const char *name, const char *stem, size_t length, const char *ending)
{
    char start[CODEVIEW_BYTES];
    if (length >= sizeof start || strlen(name) != length + strlen(ending) ||
        !text_equal_ignoring_case(name + length, ending))
        return false;
    memcpy(start, stem, length);
    text_copy(start + length, sizeof start - length, ending);
    return text_equal_ignoring_case(name, start);
}

bool choice_is_namesake(const struct file_choice *choice, const char *name)
{
    const char *own = module_name(&choice->module), *dot = strrchr(own, '.');
    size_t length = strlen(own);
    return text_equal_ignoring_case(name, own) ||
           text_equal_ignoring_case(name, choice->module.identity.pdb_name) ||
           text_equal_ignoring_case(name, choice->image.link) ||
           is_joined(name, own, length, ".debug") || is_joined(name, own, length, ".dbg") ||
           (dot && is_joined(name, own, (size_t)(dot - own), ".pdb"));
}
