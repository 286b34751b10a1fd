/* What the ways of tracing a heap share, live and in a file: the profiles, and names for them. */
#pragma once

#include "decode/heap/profile.h"
#include "sources/heap/collectors.h"
#include "sources/symbols/symbols.h"

struct tracing {
    struct collector_context *context; /* NULL for a file */
    struct heap_profiles profiles;
    struct symbols *symbols; /* the source's */
    struct bytes notes;      /* for the next poll */
    size_t inlined_bytes;    /* that have been taken from the profiles' room */
    bool is_ending;
};

/* The facts that name stacks may take a quarter of the history. */
void tracing_init(struct tracing *tracing, struct collector_context *context,
                  struct symbols *symbols);
/* Asks for the names of the stacks that were told. */
void tracing_request_names(struct tracing *tracing);
void tracing_free(struct tracing *tracing);

/* The rest is for a live source. A poll tells its profiles between these two. */
void tracing_begin_poll(struct tracing *tracing, struct batch *out);
void tracing_end_poll(struct tracing *tracing, struct batch *out);
/* Serves what is the same on every system. */
void tracing_serve(struct tracing *tracing, const struct live_request *request);
/* Tells the user why a process is not traced. The cause starts in lower case. */
void tracing_refuse(struct tracing *tracing, uint32_t pid, const char *cause);
/* The process that --collect heap and --pid name, or zero. */
uint32_t tracing_first_pid(const struct tracing *tracing);
