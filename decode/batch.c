#include "decode/batch.h"

void batch_clear(struct batch *batch)
{
    batch->events.count = 0;
    batch->facts.count = 0;
}

void batch_move(struct batch *to, struct batch *from)
{
    ARRAY_RESERVE(&to->events, to->events.count + from->events.count);
    ARRAY_EACH (event, &from->events)
        to->events.items[to->events.count++] = *event;
    bytes_put(&to->facts, from->facts.items, from->facts.count);
    batch_clear(from);
}

void batch_free(struct batch *batch)
{
    ARRAY_FREE(&batch->events);
    ARRAY_FREE(&batch->facts);
}
