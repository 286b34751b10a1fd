#include "decode/image/frames.h"

#include "decode/support/text.h"

static void drop_last(struct source_frames *frames)
{
    struct source_frame *last = &frames->items[--frames->count];
    free(last->function);
    free(last->path);
}

void frames_add(struct source_frames *frames, const char *function, const char *path, uint32_t line)
{
    if (frames->count > INLINED_LIMIT)
        drop_last(frames);
    *ARRAY_PUSH(frames) = (struct source_frame){text_duplicate(function ? function : ""),
                                                text_duplicate(path ? path : ""), line};
}

const char *frames_function(const struct source_frames *frames)
{
    return frames->count > 0 ? frames->items[frames->count - 1].function : "";
}

void frames_free(struct source_frames *frames)
{
    while (frames->count > 0)
        drop_last(frames);
    free(frames->items);
    *frames = (struct source_frames){0};
}
