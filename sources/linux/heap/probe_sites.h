/* Where a running process's allocators are to be probed. It may block. */
#pragma once

#include "decode/heap/probes.h"

#include <limits.h>

struct probe_sites {
    ARRAY(struct probed_file {
        int file;
        char path[PATH_MAX]; /* by which the guard reaches it, while it is open here */
    }) files;
    ARRAY(struct probe_site {
        size_t file;
        uint64_t offset;
        enum probe_role role;
    }) sites;
    ARRAY(struct code_range) allocator_code; /* of the libraries that are little else */
};

/* Finds every allocator in the thread's process. Free the sites whatever it returns. */
bool probe_sites_find(uint32_t tid, struct probe_sites *sites);
void probe_sites_free(struct probe_sites *sites);
