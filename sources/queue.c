#include "sources/queue.h"

void queue_init(struct queue *queue, size_t limit_bytes, uv_async_t *doorbell)
{
    *queue = (struct queue){.limit_bytes = limit_bytes, .doorbell = doorbell};
    if (uv_mutex_init(&queue->lock) != 0 || uv_cond_init(&queue->changed) != 0)
        abort();
}

static void announce(struct queue *queue)
{
    uv_cond_broadcast(&queue->changed);
    if (queue->doorbell)
        uv_async_send(queue->doorbell);
}

void queue_put(struct queue *queue, struct chunk chunk, bool wait)
{
    uv_mutex_lock(&queue->lock);
    while (wait && !queue->closed && queue->chunks.count >= queue->limit_bytes)
        uv_cond_wait(&queue->changed, &queue->lock);
    if (!queue->closed) {
        if (queue->chunks.count == 0)
            announce(queue);
        bytes_put(&queue->chunks, chunk.bytes, chunk.size);
    }
    uv_mutex_unlock(&queue->lock);
}

bool queue_take(struct queue *queue, struct bytes *taken, bool wait)
{
    uv_mutex_lock(&queue->lock);
    while (wait && !queue->closed && queue->chunks.count == 0)
        uv_cond_wait(&queue->changed, &queue->lock);
    struct bytes spare = *taken;
    *taken = queue->chunks;
    queue->chunks = spare;
    queue->chunks.count = 0;
    bool more = taken->count > 0 || !queue->closed;
    if (taken->count > 0 && queue->closed && queue->doorbell)
        uv_async_send(queue->doorbell); /* the taker has yet to learn of the end */
    uv_cond_broadcast(&queue->changed);
    uv_mutex_unlock(&queue->lock);
    return more;
}

bool queue_has_room(struct queue *queue)
{
    uv_mutex_lock(&queue->lock);
    bool has_room = queue->closed || queue->chunks.count < queue->limit_bytes;
    uv_mutex_unlock(&queue->lock);
    return has_room;
}

size_t queue_used_bytes(struct queue *queue)
{
    uv_mutex_lock(&queue->lock);
    size_t used_bytes = queue->chunks.count;
    uv_mutex_unlock(&queue->lock);
    return used_bytes;
}

void queue_ring(struct queue *queue)
{
    uv_mutex_lock(&queue->lock);
    if (!queue->closed)
        announce(queue);
    uv_mutex_unlock(&queue->lock);
}

void queue_close(struct queue *queue)
{
    uv_mutex_lock(&queue->lock);
    if (!queue->closed)
        announce(queue);
    queue->closed = true;
    uv_mutex_unlock(&queue->lock);
}

void queue_free(struct queue *queue)
{
    uv_cond_destroy(&queue->changed);
    uv_mutex_destroy(&queue->lock);
    ARRAY_FREE(&queue->chunks);
}

void queue_deliver(const struct bytes *taken, struct chunk_sink sink)
{
    for (size_t at = 0; at < taken->count;) {
        struct chunk chunk = chunk_at(taken->items + at);
        sink.take(sink.context, chunk);
        at += chunk.size;
    }
}
