/* Writes one tree of values as JSON or as CSV, so that both hold the same figures.
 *
 * `key` names a member of an object, and is NULL inside a list. */
#pragma once

#include "decode/support/bytes.h"
#include "views/reports/value.h"

enum writer_format { WRITER_JSON, WRITER_CSV, WRITER_TREE };
enum { WRITER_DEPTH = 12 };

/* Set `format` and `out`, and zero the rest. WRITER_TREE fills `root`, with `out` as its scratch.
 */
struct writer {
    enum writer_format format;
    struct bytes *out;
    struct value root;
    const char *key; /* of the value being written */
    size_t depth;
    struct nesting {
        const char *key;
        bool is_list, has_containers;
        size_t count;
        int cpu; /* the CPU that this object is about, or -1 */
        struct value *value;
    } nestings[WRITER_DEPTH];
};

void writer_object(struct writer *writer, const char *key);
void writer_list(struct writer *writer, const char *key);
/* An object in a list, which starts with its "cpu". In CSV that gets a column of its own. */
void writer_cpu_object(struct writer *writer, unsigned cpu);
void writer_end(struct writer *writer);

void writer_null(struct writer *writer, const char *key);
void writer_bool(struct writer *writer, const char *key, bool value);
void writer_count(struct writer *writer, const char *key, uint64_t value);
void writer_integer(struct writer *writer, const char *key, int64_t value);
void writer_count_if(struct writer *writer, const char *key, bool known, uint64_t value);
/* These are null for TIME_LIMIT_NS, for NaN, and for NULL or empty text. */
void writer_ns(struct writer *writer, const char *key, int64_t length_ns);
void writer_real(struct writer *writer, const char *key, double value);
void writer_text(struct writer *writer, const char *key, const char *text);
void writer_hex(struct writer *writer, const char *key, uint64_t value);

/* Appends outside text for a terminal, with anything that could act on it replaced. */
void writer_put_clean_text(struct bytes *out, const char *text);

/* Appends it in quotes, and as valid UTF-8. */
void writer_put_json_string(struct bytes *out, const char *text);
