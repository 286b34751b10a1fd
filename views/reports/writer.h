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

void write_object(struct writer *writer, const char *key);
void write_list(struct writer *writer, const char *key);
/* An object in a list, which starts with its "cpu". In CSV that gets a column of its own. */
void write_cpu_object(struct writer *writer, unsigned cpu);
void write_end(struct writer *writer);

void write_null(struct writer *writer, const char *key);
void write_bool(struct writer *writer, const char *key, bool value);
void write_count(struct writer *writer, const char *key, uint64_t value);
void write_integer(struct writer *writer, const char *key, int64_t value);
void write_count_if(struct writer *writer, const char *key, bool known, uint64_t value);
/* These are null for TIME_LIMIT_NS, for NaN, and for NULL or empty text. */
void write_ns(struct writer *writer, const char *key, int64_t length_ns);
void write_real(struct writer *writer, const char *key, double value);
void write_text(struct writer *writer, const char *key, const char *text);
void write_hex(struct writer *writer, const char *key, uint64_t value);

/* Appends outside text for a terminal, with anything that could act on it replaced. */
void put_clean_text(struct bytes *out, const char *text);

/* Appends it in quotes, and as valid UTF-8. */
void put_json_string(struct bytes *out, const char *text);
