#include "sources/symbols/kernel.h"

#include "decode/support/text.h"

/* A file may have a dash for an underscore. */
bool kernel_module_is_at(const char *name, const char *path)
{
    const char *file = path[0] == '[' ? path + 1 : text_base_name(path);
    for (; *name; name++, file++)
        if ((*file == '-' ? '_' : *file) != *name)
            return false;
    return strchr(".]", *file) != NULL;
}

void kernel_set_function(struct source_frames *frames, const char *function)
{
    if (frames->count == 0)
        frames_add(frames, NULL, NULL, 0);
    struct source_frame *outermost = &frames->items[frames->count - 1];
    free(outermost->function);
    outermost->function = text_duplicate(function);
}
