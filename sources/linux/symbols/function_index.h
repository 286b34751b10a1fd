/* The kernel's functions by their offsets. Each reaches to the next.
 *
 * A monitor holds over 100,000 of them, so one takes far less than in decode/image/functions.h. */
#pragma once

#include "decode/support/bytes.h"

struct indexed_function {
    int64_t offset;
    unsigned name : 30; /* a position in `names`; a kernel module's name follows after a tab */
    unsigned rank : 2;  /* of the aliases at one address, the highest is shown */
};

/* A zeroed one is empty and valid. */
struct function_index {
    ARRAY(struct indexed_function) functions;
    struct bytes names;
};

void function_index_add(struct function_index *index, uint64_t offset, const char *name,
                        bool is_local);
/* After the last is added. */
void function_index_sort(struct function_index *index);
/* The last that starts at or before the offset, or NULL. */
const struct indexed_function *function_index_at(const struct function_index *index,
                                                 uint64_t offset);
const char *function_index_name(const struct function_index *index,
                                const struct indexed_function *function);
void function_index_free(struct function_index *index);
