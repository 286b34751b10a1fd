/* Gives a file's reader the symbol service, and puts the answers among its chunks. */
#pragma once

#include "sources/files/reading.h"
#include "sources/files/renaming.h"

struct naming {
    struct reading *reading;
    struct chunk_sink out;
    bool renames;
    struct renaming renaming;
    struct bytes facts, encoded;
};

/* Takes over the reading's sink. With `renames`, the names that the chunks hold are sought again.
 */
void naming_begin(struct naming *naming, struct reading *reading, bool renames);
/* After the reader has ended: delivers the rest as they come, until all have or it is cancelled. */
void naming_finish(struct naming *naming);
