/* Where in the source some code comes from: its function, and those that were inlined into it. */
#pragma once

#include "decode/image/address.h"
#include "decode/support/array.h"

enum { INLINED_LIMIT = 255 };

struct source_frame {
    char *function, *path; /* as the symbol file spells them; empty when not known */
    uint32_t line;         /* of the code in the first frame, and of the call in the others */
};

/* Innermost first, so the last is the function that was really called. A zeroed one is empty. */
struct source_frames {
    struct source_frame *items;
    size_t count, capacity;
    /* The stretch of that last function around the code, as offsets in its module. It is empty
     * when not known. */
    struct address_range extent;
};

/* Copies the texts, either of which may be NULL. Past INLINED_LIMIT, it replaces the last. */
void frames_add(struct source_frames *frames, const char *function, const char *path,
                uint32_t line);
/* The name of the function that was really called, or "". */
const char *frames_function(const struct source_frames *frames);
void frames_free(struct source_frames *frames);
