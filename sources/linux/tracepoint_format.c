#include "sources/linux/tracepoint_format.h"

#include <errno.h>
#include <pthread.h>
#include <traceevent/event-parse.h>

/* libtraceevent keeps its log level and its place in the text in globals. */
static pthread_mutex_t parsing = PTHREAD_MUTEX_INITIALIZER;

int tracepoint_format_parse(const struct bytes *text, enum tracepoint tracepoint,
                            struct tracepoint_format *format)
{
    const struct tracepoint_name *name = tracepoint_name(tracepoint);
    struct tep_handle *parser = tep_alloc();
    struct tep_event *event = NULL;
    if (!parser)
        return -ENOMEM;
    /* Only the fields matter, so the print format is left out, though the parser then fails. */
    const uint8_t *end = memmem(text->items, text->count, "print fmt:", strlen("print fmt:"));
    pthread_mutex_lock(&parsing);
    tep_set_loglevel(TEP_LOG_NONE);
    tep_parse_format(parser, &event, (const char *)text->items,
                     end ? (size_t)(end - text->items) : text->count, name->system);
    pthread_mutex_unlock(&parsing);
    int result = event ? 0 : -EINVAL;
    for (size_t i = 0; event && i < TRACEPOINT_FIELD_LIMIT && name->fields[i]; i++) {
        const struct tep_format_field *field = tep_find_any_field(event, name->fields[i]);
        if (field)
            format->fields[i] =
                (struct tracepoint_field){(uint16_t)field->offset, (uint16_t)field->size};
        else
            result = -ENOENT;
    }
    format->id = result == 0 ? (uint16_t)event->id : 0;
    tep_free(parser);
    return result;
}
