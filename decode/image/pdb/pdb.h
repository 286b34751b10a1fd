/* Microsoft's program database: the names, lines and types of a PE file.
 *
 * A fault's text is what follows the file's name in a clause, as in "is cut short". */
#pragma once

#include "decode/image/identity.h"
#include "decode/support/fault.h"
#include "decode/support/file_view.h"

/* Sets the GUID and the age by which a PE file names this PDB, and leaves the rest alone. It fails
 * for a file that is cut short, and says what a foreign file is. */
bool pdb_read_identity(struct file_view file, struct build_identity *identity, struct fault *fault);
