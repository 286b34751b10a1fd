#include "decode/pt/tracer.h"

/* The chunk never leaves the program that made it, so it holds the structs as they are. */
struct chunk tracer_chunk_encode(struct bytes *out, const struct tracer_status *status,
                                 const struct thread_list *threads)
{
    chunk_begin(out);
    bytes_put(out, status, sizeof *status);
    bytes_put_u8(out, threads != NULL);
    if (threads)
        bytes_put(out, threads->items, threads->count * sizeof *threads->items);
    return chunk_finish(out, CHUNK_TRACER);
}

void tracer_chunk_decode(struct chunk chunk, struct tracer_status *status,
                         struct thread_list *threads)
{
    struct reader payload = chunk_payload(chunk);
    const uint8_t *bytes = read_bytes(&payload, sizeof *status);
    if (bytes)
        memcpy(status, bytes, sizeof *status);
    if (!read_u8(&payload))
        return;
    for (threads->count = 0; (bytes = read_bytes(&payload, sizeof *threads->items));)
        memcpy(ARRAY_PUSH(threads), bytes, sizeof *threads->items);
}
