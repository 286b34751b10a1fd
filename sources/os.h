/* What sources/linux/ and sources/windows/ each supply. */
#pragma once

#include "decode/batch.h"
#include "decode/support/fault.h"

#include <uv.h>

/* The machine */

struct os_machine;

struct cpu_time {
    int64_t cpu;
    int64_t idle_ns, busy_ns; /* since boot */
};

/* The processors that are online, by id. */
struct cpu_times {
    struct cpu_time *items;
    size_t count, capacity;
    int64_t time_ns; /* of the reading, from the capture's time zero */
};

/* NULL for one that is not online. */
static inline const struct cpu_time *cpu_time_of(const struct cpu_times *times, unsigned cpu)
{
    size_t at = ARRAY_POSITION(times, cpu);
    return at < times->count && times->items[at].cpu == cpu ? &times->items[at] : NULL;
}

struct state_counter {
    int64_t time_ns;
    uint64_t periods;
};

struct os_machine *os_machine_open(const char *root, struct fault *fault);
void os_machine_close(struct os_machine *machine);
/* Fills in the system and its build. */
void os_identify(struct event *capture);
/* Appends the topology and idle states of every processor, online or not. */
void os_describe(struct os_machine *machine, struct bytes *facts);
bool os_read_cpu_times(struct os_machine *machine, struct cpu_times *times);
/* Returns how many idle states the OS keeps counters for; they advance when a period ends. */
size_t os_read_state_counters(struct os_machine *machine, unsigned cpu,
                              struct state_counter counters[STATE_LIMIT]);
/* Whether all idle time is that of state 0, which then has no counters of its own. */
bool os_has_one_idle_state(const struct os_machine *machine);

/* How far uv_hrtime has run while the machine slept or hibernated, from some fixed moment. */
int64_t os_slept_ns(void);

/* Best first, ending with NULL. */
extern const struct collector *const os_idle_collectors[];
/* Those that run beside it, ending with NULL. */
extern const struct collector *const os_auxiliary_collectors[];

/* Files. Each returns a descriptor, or a negative libuv error. */

/* Creates a file that only the invoking user can read, and that this user owns even under sudo.
 * Fails with UV_EEXIST when the name is taken, and never follows a link to get there. */
uv_file os_create_private(const char *path);
/* The same, but every user may read it. */
uv_file os_create_public(const char *path);
/* A file without a name, gone when it is closed. */
uv_file os_create_scratch(void);
/* Opens a device or a pipe for writing, but never through a link. */
uv_file os_open_device(const char *path);
/* False when a read would still block after this long. */
bool os_await_input(uv_file file, int limit_ms);
