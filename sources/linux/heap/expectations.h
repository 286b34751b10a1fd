/* Programs that were started and have yet to announce themselves. Those that never do are
 * explained.
 *
 * They are matched by name, since a child of vfork cannot learn its pid without a system call. */
#pragma once

#include "sources/heap/tracing.h"
#include "sources/linux/heap/preload/shared.h"

struct expected_program {
    uint32_t pid;   /* that runs it, or whose child does */
    bool is_itself; /* known not to be a child */
    bool lacks_environment;
    uint64_t since_hrtime_ns;
    char *path, *folder; /* either may be NULL */
    uint64_t name_hash;  /* is filled in */
};

/* Set the first two, and zero the rest. */
struct expectations {
    struct tracing *tracing;
    const char *library_path;
    ARRAY(struct expected_program) programs;
};

/* The texts are copied. */
void expectations_add(struct expectations *self, struct expected_program program);
/* One of this name, or else one that this process runs, has announced itself or did not start. */
void expectations_withdraw(struct expectations *self, uint32_t pid, const char *name);
/* Whether one is expected of this process or of a child of it. */
bool expectations_include(const struct expectations *self, uint32_t pid);
/* Tells the user of one that is overdue. Returns the process that runs it, or zero. */
uint32_t expectations_explain_overdue(struct expectations *self);
void expectations_free(struct expectations *self);

void expectations_report_obstacle(struct tracing *tracing, uint32_t pid, const char *name,
                                  enum obstacle obstacle);
