/* Gives a file's reader the symbol service, and puts the answers among its chunks. */
#pragma once

#include "sources/files/reading.h"
#include "sources/files/renaming.h"

struct naming {
    struct reading *reading;
    struct chunk_sink out, names_out;
    bool renames;
    struct renaming renaming;
    struct bytes facts, encoded;
};

/* Takes over the reading's sink, and gives the names to `names_out`. With `renames`, those that the
 * chunks hold are sought again. */
void naming_begin(struct naming *naming, struct reading *reading, struct chunk_sink names_out,
                  bool renames);
/* Delivers those that are ready. */
void naming_deliver(struct naming *naming);
/* After the reader has ended: delivers the rest as they come, until all have or it is cancelled. */
void naming_finish(struct naming *naming);
