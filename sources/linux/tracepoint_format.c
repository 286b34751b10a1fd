#include "sources/linux/tracepoint_format.h"

#include <errno.h>
#include <traceevent/event-parse.h>

int tracepoint_format_parse(const struct bytes *text, enum tracepoint tracepoint,
                            struct tracepoint_format *format)
{
    const struct tracepoint_name *name = tracepoint_name(tracepoint);
    struct tep_handle *parser = tep_alloc();
    struct tep_event *event = NULL;
    if (!parser)
        return -ENOMEM;
    tep_set_loglevel(TEP_LOG_NONE);
    /* Only the fields matter, so a print format that cannot be parsed is no failure. */
    tep_parse_format(parser, &event, (const char *)text->items, text->count, name->system);
    int result = event ? 0 : -EINVAL;
    for (size_t i = 0; event && i < TRACE_FIELD_LIMIT && name->fields[i]; i++) {
        const struct tep_format_field *field = tep_find_any_field(event, name->fields[i]);
        if (field)
            format->fields[i] =
                (struct trace_field){(uint16_t)field->offset, (uint16_t)field->size};
        else
            result = -ENOENT;
    }
    format->id = result == 0 ? (uint16_t)event->id : 0;
    tep_free(parser);
    return result;
}
