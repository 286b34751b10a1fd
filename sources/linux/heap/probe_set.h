/* The uprobes on a process's allocators, as the guard holds them. Everything here may block. */
#pragma once

#include "sources/linux/heap/probe_program.h"

#include <limits.h>

struct probe_order {
    uint64_t offset;
    uint32_t pid, tid, role;
    char path[PATH_MAX];
};

/* Set `maps`, and zero the rest. */
struct probe_set {
    int maps[PROBE_MAP_COUNT], files[PROBE_LIMIT];
    ARRAY(struct probe_order) orders; /* one for each file */
    bool uses_links;
};

/* Returns zero, or a negative errno. */
int probe_set_add(struct probe_set *set, const struct probe_order *order);
/* Keeps the process's children from being slowed, or returns false. Call it at intervals. */
bool probe_set_spare_children(struct probe_set *set);
void probe_set_close(struct probe_set *set);
