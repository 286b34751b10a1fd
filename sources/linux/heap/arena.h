/* Reading a family's arena, as preload/shared.h lays it out. Its members may write anything there
 * at any time. */
#pragma once

#include "decode/heap/mappings.h"
#include "decode/heap/profile.h"
#include "decode/stacks/tenancy.h"
#include "sources/linux/heap/finder.h"
#include "sources/linux/heap/preload/shared.h"

struct arena {
    const volatile struct shared_arena *shared;
    int file; /* negative once it is deserted */
    uint64_t inode;
    struct process_owner owner; /* of the program that made it */
    uint32_t piece_count, exec_count;
    bool is_copy_taken[COPY_LIMIT];
    uint8_t is_claimed[PIECE_LIMIT / 8]; /* by a log of ours, a bit for each piece */
};

/* One process's. */
struct arena_log {
    const volatile struct shared_process *process;
    ARRAY(uint32_t) pieces;
    uint32_t read_units; /* of the last piece */
    ARRAY(struct logged_stack {
        uint32_t record;
        uint32_t id;
    }) stacks; /* with their ids in the profile */
    struct id_map mapper_by_record;
    ARRAY(uint32_t) mapping_records;
    struct mappings mappings;
    struct tenancy tenancy;
    struct logged_functions functions; /* of the module that comes next */
    bool has_perf_map;
};

/* False when the file is no arena. Either way it takes the file over. */
bool arena_open(struct arena *self, int file, struct process_owner owner);
/* Whether every member has ended or runs another program. */
bool arena_is_deserted(struct arena *self);
/* Takes the next note, with its path ended. */
bool arena_next_exec(struct arena *self, struct exec_note *note);
/* Opens a log that no earlier call has, from piece `*next` on. */
bool arena_next_log(struct arena *self, uint32_t *next, struct arena_log *log);
void arena_close(struct arena *self);

/* Brings the profile's blocks and the log's mappings up to date, and tells the finder of new code.
 */
void arena_read_log(struct arena *self, struct arena_log *log, struct heap_profile *profile,
                    struct finder *finder);
/* Frees its pieces for other members if its process writes no more. */
void arena_close_log(struct arena *self, struct arena_log *log, bool is_over);
