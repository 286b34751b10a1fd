/* Which file or method lies where in each process. It does the work of symbols.h, whose contracts
 * hold here too. Everything here may block. */
#pragma once

#include "sources/symbols/catalog.h"
#include "sources/symbols/methods.h"

/* A zeroed one is ready. */
struct resolver {
    struct catalog catalog;
    ARRAY(struct known_process) processes; /* by pid */
    /* Until the caller raises it, a process's modules and methods are read only once. */
    uint64_t round;
    struct bytes facts;   /* the answers, for the caller to take */
    size_t inlined_bytes; /* about what a model needs for all the inlined frames so far */
    /* Those whose answers a download may better, and the files to be downloaded for them. The
     * caller takes the second. */
    ARRAY(struct provisional_answer) provisional;
    ARRAY(struct catalog_entry *) downloads;
    size_t unnamed_count; /* of the addresses that a method source may yet name */
};

void resolver_follow(struct resolver *resolver, uint32_t pid);
void resolver_add_module(struct resolver *resolver, uint32_t pid, const struct module *module);
void resolver_add_method(struct resolver *resolver, uint32_t pid, const struct method *method);
void resolver_add_method_source(struct resolver *resolver, uint32_t pid,
                                struct method_source source);
void resolver_forget(struct resolver *resolver, uint32_t pid);

/* Unless `number` is zero, it stands for the address in the facts. */
void resolver_answer(struct resolver *resolver, struct code_address code, uint32_t number);
/* Answers again for the addresses that their method sources now know. */
void resolver_seek_methods(struct resolver *resolver);
/* Adds an open file to `downloads`, if that is called for. Returns whether one is under way. */
bool resolver_download(struct resolver *resolver, struct catalog_entry *file);
/* Takes the outcome of search_servers, and answers again for that file. */
void resolver_end_download(struct resolver *resolver, struct catalog_entry *file, bool has_more,
                           const struct fault *problem);
void resolver_free(struct resolver *resolver);
