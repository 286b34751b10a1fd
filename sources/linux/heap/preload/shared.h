/* What the preloaded library shares with waketop.
 *
 * As a program starts, it makes an arena: a sealed memory file, which it sends over an abstract
 * socket. The processes that it forks inherit the arena and are its family. Each keeps a log of
 * records there, in pieces that waketop takes back when it has ended. So a process holds no
 * descriptor, waits for nobody, and does not notice when waketop dies. Neither side trusts what it
 * reads there. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* "SOCKET KEY SAMPLE_BYTES CONFINEMENT SURROUNDINGS", with two hex words of WORD_LENGTH. Anyone can
 * see the socket's name, but only the traced user can see the key, which comes back in the message.
 */
#define PRELOAD_VARIABLE "WAKETOP_HEAP_1"
#define PRELOAD_LIBRARY "libwaketop-heap.so"
#define ASAN_OPTION "verify_asan_link_order=0"

enum {
    WORD_LENGTH = 32,
    NAME_BYTES = 64,
    STATUS_BYTES = 16 * 1024, /* for a /proc/PID/status */
    UNIT_BYTES = 128,         /* a record is known by its distance from the first piece, in these */
    PIECE_UNITS = 128,
    PIECE_BYTES = PIECE_UNITS * UNIT_BYTES,
    PIECE_LIMIT = 4096,
    EXEC_NOTE_COUNT = 256,
    SHARED_STACK_LIMIT = 128 * 1024,
    SHARED_MODULE_LIMIT = 1024,
    MODULE_PATH_LIMIT = 2048,
    SHARED_BUILD_ID_BYTES = 32,
    COPY_LIMIT = 8,
    COPIES_SHARE = 16,  /* they may take one in so many of the pieces */
    WHOLE_BLOCK = 1024, /* blocks count in these parts, since a sampled one stands for 1/p */
};

/* Only so many programs may make copies, which cost time and memory even while waketop is
 * suspended. A ticket is a place in the backlog of a second socket, which accepts nobody. Its name
 * is the start of the first one's. */
enum { TICKET_COUNT = 32, TICKETS_NAME_LENGTH = WORD_LENGTH - 1 };

/* Why a program is not traced. The library itself tells of the first three. */
enum obstacle {
    OBSTACLE_NONE,
    OBSTACLE_OWN_MALLOC,
    OBSTACLE_SANITIZER,
    OBSTACLE_LIMITS,
    OBSTACLE_STATIC,
    OBSTACLE_WORD_SIZE,
    OBSTACLE_RIGHTS,
    OBSTACLE_ENVIRONMENT,
    OBSTACLE_NETWORK,
    OBSTACLE_SECCOMP,
    OBSTACLE_ROOT,
    OBSTACLE_UNREADABLE,
    OBSTACLE_UNSEEN,
    OBSTACLE_UNKNOWN,
    OBSTACLE_COUNT
};

/* It brings the arena, if there could be one. */
struct shared_message {
    char key[WORD_LENGTH];
    uint32_t obstacle;
    char program[NAME_BYTES]; /* as exec was given it, without its folder */
};

enum record_kind { RECORD_BLOCKS, RECORD_MAPPER, RECORD_MAPPING, RECORD_MODULE, RECORD_FUNCTION };

struct shared_record {
    uint16_t kind, units;
};

/* Of blocks, or of a mapper, which has only allocations. Several may have the same frames, so that
 * threads need not count in the same cache line. One without frames is for what found no room. */
struct shared_stack {
    struct shared_record record;
    uint32_t depth;
    uint64_t hash;
    _Atomic uint64_t bytes, block_parts, allocation_parts, allocated_bytes;
    uint64_t frames[];
};

/* It is written again and again, and is empty while it is spare. */
struct shared_mapping {
    struct shared_record record;
    uint32_t stack;
    uint64_t start, end, unit_bytes;
};

/* One further on replaces those that it overlaps. Without a path, it stands for generated code that
 * lies where a module did. */
struct shared_module {
    struct shared_record record;
    uint32_t build_id_bytes;
    uint64_t base, size, stamp; /* the last is that of decode/image/loaded.h */
    int64_t seen_unix_ns;
    uint8_t build_id[SHARED_BUILD_ID_BYTES];
    char path[];
};

/* A dynamic symbol of the next module in the log, in case its file cannot be found. */
struct shared_function {
    struct shared_record record;
    uint64_t start, end;
    char name[];
};

/* The file of the module at `base`, in pieces that no log uses. */
struct shared_copy {
    uint64_t base;
    uint32_t first_piece, size_bytes;
};

/* What a process's totals lack. */
enum { LACKS_MEMORY = 1, LACKS_TURN = 2, LACKS_MAPPINGS = 4, LACKS_HOOKS = 8 };

struct shared_process {
    uint32_t pid; /* in its own namespace */
    _Atomic uint32_t lacks;
    _Atomic uint32_t mappings_version; /* odd while they change */
    uint64_t began_ns;                 /* on CLOCK_MONOTONIC */
    _Atomic uint64_t tracer_bytes;
    _Atomic uint32_t has_generated_code; /* a stack has led outside every module */
};

union shared_unit {
    _Alignas(UNIT_BYTES) unsigned char bytes[UNIT_BYTES];
    struct shared_piece {
        _Atomic uint32_t used_units; /* records are complete before this includes them */
        _Atomic uint32_t next;       /* one more than the log's next piece, once this one is done */
        struct shared_process process; /* in a log's first piece */
    } piece;                           /* a piece's first unit */
};

enum piece_state { PIECE_FREE, PIECE_TAKEN, PIECE_FIRST };

/* A program that a member is about to run, or could not run after all. */
struct exec_note {
    _Atomic uint32_t serial; /* from one; zero while it is written */
    uint32_t pid;
    uint64_t at_ns;
    uint8_t has_failed, lacks_environment;
    char path[238];
};

/* Only the pages in use take memory. Piece 0 begins the log of the process that made it. */
struct shared_arena {
    _Atomic uint8_t piece_states[PIECE_LIMIT];
    _Atomic uint32_t exec_count, lacks_pieces;
    uint64_t stack_end; /* the same in the whole family, until a member runs another program */
    char name[NAME_BYTES], folder[MODULE_PATH_LIMIT];
    struct shared_copy copies[COPY_LIMIT];
    struct exec_note exec_notes[EXEC_NOTE_COUNT];
    _Alignas(4096) union shared_unit units[];
};

static inline const char *program_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

static inline bool is_preload_entry(const char *entry)
{
    return strncmp(entry, "LD_PRELOAD=", strlen("LD_PRELOAD=")) == 0 &&
           strstr(entry, PRELOAD_LIBRARY);
}

static inline bool is_setting_entry(const char *entry)
{
    return strncmp(entry, PRELOAD_VARIABLE "=", sizeof PRELOAD_VARIABLE) == 0;
}

/* A number for the caller's root and its mounts. */
static inline unsigned long own_surroundings(void)
{
    struct stat root = {0}, mounts = {0};
    stat("/", &root);
    stat("/proc/self/ns/mnt", &mounts);
    return mounts.st_ino ^ root.st_ino << 32 ^ root.st_dev << 20;
}

/* From a /proc/PID/status. It rises with each seccomp filter, or before Linux 5.9 with the first.
 */
static inline unsigned long confinement_of(const char *status)
{
    const char *mode = strstr(status, "\nSeccomp:"), *count = strstr(status, "\nSeccomp_filters:");
    return (mode ? strtoul(strchr(mode, ':') + 1, NULL, 10) : 0) +
           (count ? strtoul(strchr(count, ':') + 1, NULL, 10) : 0);
}
