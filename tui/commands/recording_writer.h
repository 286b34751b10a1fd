/* Writes a recording on a thread of its own, so that a slow disk or pipe never stalls the loop. */
#pragma once

#include "sources/files/output.h"
#include "sources/queue.h"
#include "views/model/history.h"
#include "views/model/recording_encoder.h"

#include <stdatomic.h>

enum pace {
    PACE_LIVE,   /* events that find the queue full are dropped, and leave a gap */
    PACE_PULLED, /* the sender asks recording_writer_has_room, and hears when there is more */
    PACE_WAITED, /* the sender blocks */
};

struct recording_writer_settings {
    enum pace pace;
    struct span window;
    /* On the loop's thread: when it has ended, and for PACE_PULLED when there is room. */
    void (*on_change)(void *context);
    void *context;
};

struct recording_writer {
    const struct recording_writer_settings settings; /* both threads read them */
    char *name;
    bool ended;              /* from then on, the next three may be read */
    bool is_empty;           /* no events came */
    bool is_discarded;       /* no file is left */
    struct fault fault;      /* what was written before it is kept */
    uint64_t dropped_chunks; /* that it should have had, so it is not whole */
    _Atomic uint64_t written_bytes;
    _Atomic int64_t recorded_ns;

    struct output output;
    struct recording_encoder encoder;
    struct bytes pending;
    struct queue queue;
    uv_async_t doorbell;
    uv_mutex_t doorbell_lock;
    bool is_given_up; /* so the doorbell has gone */
    uv_thread_t thread;
    bool has_thread;
    atomic_bool finished, abandoned;
};

/* Takes over the output. One that cannot start ends at once, with a fault and no file. */
struct recording_writer *recording_writer_start(uv_loop_t *loop, struct output *output,
                                                const struct recording_writer_settings *settings);
void recording_writer_take(struct recording_writer *writer, struct chunk chunk);
/* Gives it every fact that holds, as a recording that starts late needs. */
void recording_writer_take_facts(struct recording_writer *writer, const struct fact_table *facts);
bool recording_writer_has_room(struct recording_writer *writer);
/* Gives it the history's chunks within `unsaved`, whose start moves on. False when it ran out of
 * room first. */
bool recording_writer_take_history(struct recording_writer *writer, struct history *history,
                                   struct span *unsaved);
/* Gives it those up to `until_ns` at once, room or not, since they are about to go. Its queue may
 * grow as large as the history for that; what does not fit even so counts as dropped. */
void recording_writer_rescue_history(struct recording_writer *writer, struct history *history,
                                     struct span *unsaved, int64_t until_ns);
/* Says so, if chunks were dropped. */
void recording_writer_warn_of_gaps(const struct recording_writer *writer);
/* Asks it to write what is queued, and the ending. `on_change` follows. */
void recording_writer_finish(struct recording_writer *writer);
/* The same, but leaves no file behind. */
void recording_writer_abandon(struct recording_writer *writer);
/* In place of recording_writer_free, for one that is held in a write: it is left to the process's
 * end. */
void recording_writer_give_up(struct recording_writer *writer);
/* Only after it has ended. */
void recording_writer_free(struct recording_writer *writer);
