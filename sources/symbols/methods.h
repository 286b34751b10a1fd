/* Code that a runtime compiled as the program ran, and which therefore lies in no file. */
#pragma once

#include "decode/image/address.h"
#include "decode/support/bytes.h"
#include "decode/support/id_map.h"

struct method {
    struct address_range range;
    const char *name, *module; /* the second is what the user should see as its module */
    uint32_t line; /* where it is defined, in the source file that `module` then is; or zero */
};

struct method_sink {
    void (*take)(void *context, const struct method *method); /* it lasts only for the call */
    void *context;
};

/* Tells of methods that are learnt only by asking, as from a perf map. Both calls may block. */
struct method_source {
    void (*read_new)(void *context, struct method_sink sink); /* those since the last call */
    void (*close)(void *context);
    void *context;
};

struct method_link {
    uint32_t method, older_link;
};

/* A zeroed one is empty and valid. */
struct method_table {
    ARRAY(struct stored_method {
        struct address_range range;
        size_t texts_at; /* of its name, which its module follows */
        uint32_t line;
    }) all;
    struct bytes texts;
    /* For each page, a list of the methods that touch it, from the newest back. */
    struct id_map newest_links;
    ARRAY(struct method_link) links;
};

/* It hides the older ones that it overlaps. A full table starts afresh, since the newest matter. */
void methods_add(struct method_table *table, const struct method *method);
/* The texts last until the next is added. */
bool methods_find(const struct method_table *table, uint64_t address, struct method *method);
void methods_free(struct method_table *table);
