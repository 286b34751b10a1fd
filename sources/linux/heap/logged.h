/* A module as the preloaded library logs it, and the search for its file. The process may have
 * ended by then, and nothing that it says is believed: a file must show the logged identity. */
#pragma once

#include "decode/support/bytes.h"
#include "sources/linux/symbols/owner.h"
#include "sources/symbols/symbols.h"

struct logged_functions {
    struct logged_function {
        struct address_range range;
        char *name;
    } * items;
    size_t count, capacity;
};

struct logged_module {
    struct module module; /* it owns its paths; its `local_id` is the stamp */
    uint64_t tag_bits;    /* of its addresses in stacks */
    uint32_t pid;
    struct process_owner owner;
    int64_t seen_unix_ns;
    /* What its family copied of the file. Only the first to log the module brings the bytes, and
     * the others find them by the number. That is zero when there is no copy. */
    uint64_t copy_number;
    struct bytes copy;
    struct logged_functions functions; /* which name its code if its file is not found */
};

/* Settles the module's paths and its functions. It may block. */
void logged_find(struct logged_module *logged);
void logged_tell(const struct logged_module *logged, struct symbols *symbols, uint32_t symbol_pid);
void logged_free(struct logged_module *logged);

void logged_add_function(struct logged_functions *functions, struct address_range range,
                         const char *name);
void logged_free_functions(struct logged_functions *functions);
