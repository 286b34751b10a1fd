#include "views/reports/writer.h"

#include "decode/support/text.h"

#include <inttypes.h>

static void put_code(struct bytes *out, uint32_t code)
{
    char encoded[4];
    bytes_put(out, encoded, text_encode_code(code, encoded));
}

void writer_put_clean_text(struct bytes *out, const char *text)
{
    for (uint32_t code; (code = text_next_code(&text));)
        put_code(out, text_is_harmless(code) ? code : '?');
    bytes_printf(out, "%s", "");
}

void writer_put_json_string(struct bytes *out, const char *text)
{
    bytes_put_u8(out, '"');
    for (uint32_t code; (code = text_next_code(&text));) {
        if (code == '"' || code == '\\')
            bytes_put_u8(out, '\\');
        if (text_is_harmless(code))
            put_code(out, code);
        else
            bytes_printf(out, "\\u%04" PRIx32, code);
    }
    bytes_printf(out, "\"");
}

/* A spreadsheet runs a cell that starts like a formula, quoted or not. An apostrophe stops that. */
static void put_csv_string(struct bytes *out, const char *text)
{
    char first = text[strspn(text, " ")];
    bytes_printf(out, first && strchr("=+-@", first) ? "\"'" : "\"");
    for (uint32_t code; (code = text_next_code(&text));) {
        if (code == '"')
            bytes_put_u8(out, '"');
        put_code(out, text_is_harmless(code) ? code : '?');
    }
    bytes_printf(out, "\"");
}

static void new_json_line(struct writer *writer)
{
    bytes_printf(writer->out, "\n%*s", (int)(2 * writer->depth), "");
}

/* A list of plain values stays on one line. */
static void start_json_value(struct writer *writer, const char *key, bool is_container)
{
    struct nesting *parent = &writer->nestings[writer->depth - 1];
    parent->has_containers |= is_container || !parent->is_list;
    bytes_printf(writer->out, "%s", parent->count == 0 ? "" : parent->has_containers ? "," : ", ");
    if (parent->has_containers)
        new_json_line(writer);
    if (key)
        bytes_printf(writer->out, "\"%s\": ", key);
}

/* A row is: the top-level key, the CPU if any, and the path below those. */
static void start_csv_row(struct writer *writer, const char *key)
{
    struct nesting *nestings = writer->nestings;
    size_t first = 2;
    bytes_printf(writer->out, "%s,", writer->depth > 1 ? nestings[1].key : key);
    for (size_t i = first; i < writer->depth; i++) {
        if (nestings[i].cpu >= 0) {
            bytes_printf(writer->out, "%d", nestings[i].cpu);
            first = i + 1;
        }
    }
    for (size_t i = first; i <= writer->depth; i++) {
        const char *name = i < writer->depth ? nestings[i].key : key;
        bytes_put_u8(writer->out, i == first ? ',' : '.');
        if (name)
            bytes_printf(writer->out, "%s", name);
        else
            bytes_printf(writer->out, "%zu", nestings[i - 1].count - (i < writer->depth));
    }
    bytes_printf(writer->out, writer->depth > 1 ? "," : ",,");
}

static void start_value(struct writer *writer, const char *key)
{
    if (writer->format == WRITER_JSON)
        start_json_value(writer, key, false);
    else if (writer->format == WRITER_CSV)
        start_csv_row(writer, key);
    writer->key = key;
    writer->nestings[writer->depth - 1].count++;
}

static struct value *add_to_tree(struct writer *writer, enum value_type type, const char *key,
                                 const char *text)
{
    if (writer->depth > 0)
        return value_add(writer->nestings[writer->depth - 1].value, type, key, text);
    writer->root.type = type;
    return &writer->root;
}

static void end_value(struct writer *writer)
{
    if (writer->format == WRITER_TREE) {
        const char *text = writer->out->count > 0 ? (const char *)writer->out->items : NULL;
        add_to_tree(writer, text ? VALUE_NUMBER : VALUE_NULL, writer->key, text);
        writer->out->count = 0;
    }
    if (writer->format == WRITER_CSV)
        bytes_printf(writer->out, "\n");
}

static void open_container(struct writer *writer, const char *key, bool is_list)
{
    if (writer->format == WRITER_JSON && writer->depth > 0)
        start_json_value(writer, key, true);
    if (writer->format == WRITER_JSON)
        bytes_printf(writer->out, is_list ? "[" : "{");
    else if (writer->format == WRITER_CSV && writer->depth == 0)
        bytes_printf(writer->out, "section,cpu,figure,value\n");
    if (writer->depth > 0)
        writer->nestings[writer->depth - 1].count++;
    struct nesting opened = {.key = key, .is_list = is_list, .cpu = -1};
    if (writer->format == WRITER_TREE)
        opened.value = add_to_tree(writer, is_list ? VALUE_LIST : VALUE_OBJECT, key, NULL);
    writer->nestings[writer->depth++] = opened;
}

void writer_object(struct writer *writer, const char *key)
{
    open_container(writer, key, false);
}

void writer_list(struct writer *writer, const char *key)
{
    open_container(writer, key, true);
}

void writer_cpu_object(struct writer *writer, unsigned cpu)
{
    writer_object(writer, NULL);
    writer->nestings[writer->depth - 1].cpu = (int)cpu;
    if (writer->format != WRITER_CSV)
        writer_count(writer, "cpu", cpu);
}

void writer_end(struct writer *writer)
{
    const struct nesting *closed = &writer->nestings[--writer->depth];
    if (writer->format != WRITER_JSON)
        return;
    if (closed->has_containers)
        new_json_line(writer);
    bytes_printf(writer->out, "%c%s", closed->is_list ? ']' : '}', writer->depth == 0 ? "\n" : "");
}

void writer_null(struct writer *writer, const char *key)
{
    start_value(writer, key);
    bytes_printf(writer->out, "%s", writer->format == WRITER_JSON ? "null" : "");
    end_value(writer);
}

void writer_bool(struct writer *writer, const char *key, bool value)
{
    start_value(writer, key);
    bytes_printf(writer->out, value ? "true" : "false");
    end_value(writer);
}

void writer_count(struct writer *writer, const char *key, uint64_t value)
{
    start_value(writer, key);
    bytes_printf(writer->out, "%" PRIu64, value);
    end_value(writer);
}

void writer_integer(struct writer *writer, const char *key, int64_t value)
{
    start_value(writer, key);
    bytes_printf(writer->out, "%" PRId64, value);
    end_value(writer);
}

void writer_count_if(struct writer *writer, const char *key, bool known, uint64_t value)
{
    if (known)
        writer_count(writer, key, value);
    else
        writer_null(writer, key);
}

void writer_ns(struct writer *writer, const char *key, int64_t length_ns)
{
    writer_count_if(writer, key, length_ns >= 0 && length_ns < TIME_LIMIT_NS, (uint64_t)length_ns);
}

void writer_real(struct writer *writer, const char *key, double value)
{
    if (is_unknown(value)) {
        writer_null(writer, key);
        return;
    }
    start_value(writer, key);
    bytes_printf(writer->out, "%.3f", value);
    end_value(writer);
}

void writer_text(struct writer *writer, const char *key, const char *text)
{
    if (!text || !text[0]) {
        writer_null(writer, key);
        return;
    }
    if (writer->format == WRITER_TREE) {
        add_to_tree(writer, VALUE_TEXT, key, text);
        return;
    }
    start_value(writer, key);
    (writer->format == WRITER_JSON ? writer_put_json_string : put_csv_string)(writer->out, text);
    end_value(writer);
}

void writer_hex(struct writer *writer, const char *key, uint64_t value)
{
    char text[24] = "";
    text_append(text, sizeof text, "0x%" PRIx64, value);
    writer_text(writer, key, text);
}
