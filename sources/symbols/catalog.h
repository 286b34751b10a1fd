/* The files of code that a capture has used, each with its symbols once those are wanted. Processes
 * share them, so that each library is read once. Everything here may block. */
#pragma once

#include "decode/support/id_map.h"
#include "sources/symbols/providers.h"

struct catalog_entry {
    struct module module; /* owns its paths */
    struct symbol_files found;
    struct symbol_reader reader;
    char *problem; /* for the user, or NULL */
    size_t mapping_count;
    bool needs_image; /* for its code, and not only its names */
    bool is_open, is_queued, was_downloaded;
};

/* A zeroed one is ready. */
struct catalog {
    ARRAY(struct catalog_entry *) files;
    struct id_map by_hash;
    ARRAY(struct catalog_entry *) idle; /* open, but mapped nowhere; the oldest first */
    struct symbol_name name;            /* the last answer */
    bool has_new_problem;
};

/* Reads nothing. The result lasts as long as the catalog. */
struct catalog_entry *catalog_add(struct catalog *catalog, const struct module *module);
/* These count a file's mappings. Of the files that have none left, only the latest few stay open,
 * for a program that is run again and again. */
void catalog_map(struct catalog *catalog, struct catalog_entry *file);
void catalog_unmap(struct catalog *catalog, struct catalog_entry *file);
/* Finds and opens its symbols, unless they are open. */
void catalog_open(struct catalog *catalog, struct catalog_entry *file);
/* Takes the outcome of search_servers. */
void catalog_end_download(struct catalog *catalog, struct catalog_entry *file, bool has_more,
                          const struct fault *problem);
/* With readable names. The result lasts until the next. */
const struct symbol_name *catalog_look_up(struct catalog *catalog, struct catalog_entry *file,
                                          uint64_t offset);
/* Appends a note on all the problems, if one is new. */
void catalog_tell_problems(struct catalog *catalog, struct bytes *facts);
void catalog_free(struct catalog *catalog);
