/* Seeks the names that a recording lacks, by the identities that it keeps of its modules. */
#pragma once

#include "decode/recording/chunk.h"
#include "sources/symbols/symbols.h"

/* A zeroed one is ready. Its maps are by a hash of a process and an address. */
struct renaming {
    struct id_map modules; /* by base: a hash of the fact, so that a repeat is known */
    struct id_map asked;   /* what was stored for each: an enum stored_name */
    int64_t newest_ns;     /* of the stored names */
    bool has_bettered;     /* a stored name */
    char unidentified[MODULE_NAME_BYTES]; /* the first module without names and identity */
    char problems[TEXT_LIMIT_BYTES];      /* the service's latest note on its files */
    struct bytes scratch;
};

/* Passes on the modules of a chunk of facts, and asks for the addresses that have no line. */
void renaming_read(struct renaming *renaming, struct chunk chunk, struct symbols *symbols);
/* Keeps those of the answers that say more than the recording does. */
void renaming_filter(struct renaming *renaming, struct bytes *facts);
/* After the last answer: appends the note on this search, in place of that on the recorded one. */
void renaming_conclude(const struct renaming *renaming, struct bytes *facts);
void renaming_free(struct renaming *renaming);
