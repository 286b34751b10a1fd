/* Hands chunks from one thread to another, in order, within a bound. */
#pragma once

#include "decode/recording/chunk.h"

#include <uv.h>

struct queue {
    uv_mutex_t lock;
    uv_cond_t changed;
    struct bytes chunks;
    size_t limit_bytes;
    bool closed;
    uv_async_t *doorbell; /* rung, under the lock, when the queue stops being empty; may be NULL */
};

void queue_init(struct queue *queue, size_t limit_bytes, uv_async_t *doorbell);
/* Without `wait` it goes past the bound, so ask queue_has_room. A closed queue takes nothing. */
void queue_put(struct queue *queue, struct chunk chunk, bool wait);
/* Swaps all that is queued into `taken`. False when the queue is closed and nothing was left. */
bool queue_take(struct queue *queue, struct bytes *taken, bool wait);
bool queue_has_room(struct queue *queue);
size_t queue_used_bytes(struct queue *queue);
/* Rings the doorbell, unless the queue is closed: its loop may then be gone. */
void queue_ring(struct queue *queue);
/* Nothing more can be put, and the doorbell rings one last time. Either side may close. */
void queue_close(struct queue *queue);
void queue_free(struct queue *queue);

/* Passes each chunk of a taken run to the sink. */
void queue_deliver(const struct bytes *taken, struct chunk_sink sink);
