/* Microsoft's program database: the names, lines and types of a PE file.
 *
 * It is read as it is asked, and only indexes of what was asked are kept. Offsets count from the
 * image's base. A fault's text is what follows the file's name in a clause, as in "is cut short".
 */
#pragma once

#include "decode/image/frames.h"
#include "decode/image/functions.h"
#include "decode/image/identity.h"
#include "decode/support/fault.h"
#include "decode/support/file_view.h"

struct pdb;

/* Sets the GUID and the age by which a PE file names this PDB, and leaves the rest alone. It fails
 * for a file that is cut short, and says what a foreign file is. */
bool pdb_read_identity(struct file_view file, struct build_identity *identity, struct fault *fault);

/* NULL when it fails. The file's bytes must stay as they are until it is closed. */
struct pdb *pdb_open(struct file_view file, struct fault *fault);
void pdb_close(struct pdb *pdb);

/* Adds the frames of the code, if any are known. A private name is qualified and has no
 * parameters. A public one is as the linker spelt it, less the decoration of a C name. Of functions
 * that the linker folded into one, it gives the first.
 *
 * Returns whether a private symbol holds the code. A public one has no size, so its name may have
 * been lent to a private function that follows it. */
bool pdb_look_up(struct pdb *pdb, uint64_t offset, struct source_frames *frames);
/* After it returned false, corrects the frames by the image's unwinding table, which is settled. */
void pdb_correct(struct pdb *pdb, const struct function_table *unwinding, uint64_t offset,
                 struct source_frames *frames);

/* With a NULL member, the type's size. A member may be a base's or an unnamed member's, or a path
 * such as "Header.Type". A bit field's offset is that of the integer that holds it. Headers may
 * define only the start of a type, so of several definitions the largest counts. */
bool pdb_find_member(struct pdb *pdb, const char *type, const char *member, uint32_t *bytes);
/* A function or variable, by a name as pdb_look_up gives it. False when several have that name. */
bool pdb_find_symbol(struct pdb *pdb, const char *name, uint64_t *offset);

/* Whether the last of those found the file damaged, or lacking by design. Its answer is then
 * right, but may be incomplete. */
bool pdb_fell_short(const struct pdb *pdb, struct fault *fault);
