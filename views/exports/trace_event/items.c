/* The items of a Trace Event file. */
#include "views/exports/trace_event/trace_event.h"
#include "views/reports/writer.h"

#include <inttypes.h>

static void put_microseconds(struct bytes *out, int64_t time_ns)
{
    uint64_t whole = (uint64_t)MAX(time_ns, 0), part = whole % 1000;
    char fraction[] = {'.', (char)('0' + part / 100), (char)('0' + part / 10 % 10),
                       (char)('0' + part % 10)};
    put_decimal(out, whole / 1000);
    put_run(out, fraction, sizeof fraction);
}

/* The file's first item is written apart, so every other follows a comma. */
static void put_start(struct bytes *out, char phase, struct track_id id, int64_t time_ns)
{
    PUT_LITERAL(out, ",\n{\"ph\":\"");
    bytes_put_u8(out, (uint8_t)phase);
    PUT_LITERAL(out, "\",\"pid\":");
    put_decimal(out, id.group);
    PUT_LITERAL(out, ",\"tid\":");
    put_decimal(out, id.track);
    PUT_LITERAL(out, ",\"ts\":");
    put_microseconds(out, time_ns);
}

void item_begin(struct exporter *exporter, char phase, struct track_id id, int64_t time_ns)
{
    put_start(&exporter->out, phase, id, time_ns);
    PUT_LITERAL(&exporter->out, ",\"name\":");
}

void slice_begin(struct exporter *exporter, struct track_id id, struct span span)
{
    put_start(&exporter->out, 'X', id, span.from_ns);
    PUT_LITERAL(&exporter->out, ",\"dur\":");
    put_microseconds(&exporter->out, span_length_ns(span));
    PUT_LITERAL(&exporter->out, ",\"name\":");
}

void item_end(struct exporter *exporter)
{
    bytes_put_u8(&exporter->out, '}');
    flush_if_full(exporter);
}

void put_counter(struct exporter *exporter, uint32_t group, int64_t time_ns, const char *name,
                 double value)
{
    if (is_unknown(value))
        return;
    item_begin(exporter, 'C', (struct track_id){group, group}, time_ns);
    put_json_string(&exporter->out, name);
    bytes_printf(&exporter->out, ",\"args\":{\"value\":%.15g}", value);
    item_end(exporter);
}

static void put_title(struct exporter *exporter, struct track_id id, const char *of,
                      const char *name)
{
    item_begin(exporter, 'M', id, 0);
    bytes_printf(&exporter->out, "\"%s_name\",\"args\":{\"name\":", of);
    put_json_string(&exporter->out, name);
    bytes_put_u8(&exporter->out, '}');
    item_end(exporter);
}

void name_group(struct exporter *exporter, uint32_t group, const char *name)
{
    put_title(exporter, (struct track_id){group, group}, "process", name);
}

void name_track(struct exporter *exporter, struct track_id id, const char *name)
{
    put_title(exporter, id, "thread", name);
    item_begin(exporter, 'M', id, 0);
    bytes_printf(&exporter->out, "\"thread_sort_index\",\"args\":{\"sort_index\":%" PRIu32 "}",
                 id.track);
    item_end(exporter);
}
