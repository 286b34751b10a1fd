/* Reads the names that Microsoft's C++ compiler decorates, which start with a question mark. */
#pragma once

/* The qualified name, without return type or parameters, spelt as in a PDB's private symbols. The
 * caller frees it. NULL for a name that is not understood to its end. */
char *undecorate(const char *name);
