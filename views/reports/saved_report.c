#include "views/reports/saved_report.h"

#include "decode/support/text.h"
#include "views/reports/report.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define SPACES " \t\r\n"
/* No figure has more than 64 bits, and sums of these stay finite. */
#define NUMBER_LIMIT 2e19

struct json_reader {
    const char *at;
    struct bytes key, text; /* of the value in hand */
};

static bool skip(const char **at, const char *token)
{
    *at += strspn(*at, SPACES);
    bool is_there = strncmp(*at, token, strlen(token)) == 0;
    *at += is_there ? strlen(token) : 0;
    return is_there;
}

static bool read_hex(const char **at, uint32_t *unit)
{
    char digits[5] = "";
    if (strncmp(*at, "\\u", 2) != 0 || strspn(*at + 2, "0123456789abcdefABCDEF") < 4)
        return false;
    memcpy(digits, *at + 2, 4);
    *unit = (uint32_t)strtoul(digits, NULL, 16);
    *at += 6;
    return true;
}

/* A report has few of these, but a tool that it passed through may have written any. */
static bool read_escape(const char **at, struct bytes *out)
{
    static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    const char *letter = (*at)[1] ? strchr(letters, (*at)[1]) : NULL;
    uint32_t code, low;
    char encoded[4];
    if (letter) {
        bytes_put_u8(out, (uint8_t)meanings[letter - letters]);
        *at += 2;
        return true;
    }
    if (!read_hex(at, &code))
        return false;
    if (code >> 10 == 0xd800 >> 10 && read_hex(at, &low) && low >> 10 == 0xdc00 >> 10)
        code = 0x10000 + ((code & 0x3ff) << 10 | (low & 0x3ff));
    if (code == 0 || code >> 11 == 0xd800 >> 11)
        code = REPLACEMENT_CHARACTER;
    bytes_put(out, encoded, text_encode_code(code, encoded));
    return true;
}

static bool read_string(const char **at, struct bytes *out)
{
    out->count = 0;
    if (!skip(at, "\""))
        return false;
    while (**at && **at != '"') {
        if (**at != '\\')
            bytes_put_u8(out, (uint8_t) * (*at)++);
        else if (!read_escape(at, out))
            return false;
    }
    bytes_put_u8(out, 0);
    return skip(at, "\"");
}

static bool read_plain(struct json_reader *reader, struct value *parent, const char *key)
{
    bool is_true = skip(&reader->at, "true");
    if (is_true || skip(&reader->at, "false"))
        return value_add(parent, VALUE_NUMBER, key, is_true ? "true" : "false");
    if (skip(&reader->at, "null"))
        return value_add(parent, VALUE_NULL, key, NULL);
    if (*reader->at == '"')
        return read_string(&reader->at, &reader->text) &&
               value_add(parent, VALUE_TEXT, key, (const char *)reader->text.items);
    char digits[64] = "", *end;
    size_t length = strspn(reader->at, "0123456789+-.eE");
    memcpy(digits, reader->at, MIN(length, sizeof digits - 1));
    if (!(fabs(strtod(digits, &end)) < NUMBER_LIMIT) || length == 0 ||
        (size_t)(end - digits) != length)
        return false;
    reader->at += length;
    return value_add(parent, VALUE_NUMBER, key, digits);
}

/* From behind its opening bracket. */
/* NOLINTNEXTLINE(misc-no-recursion): no deeper than the writer goes */
static bool read_members(struct json_reader *reader, struct value *parent, size_t depth)
{
    bool is_list = parent->type == VALUE_LIST;
    if (depth > WRITER_DEPTH)
        return false;
    if (skip(&reader->at, is_list ? "]" : "}"))
        return true;
    do {
        if (!is_list && !(read_string(&reader->at, &reader->key) && skip(&reader->at, ":")))
            return false;
        const char *key = is_list ? NULL : (const char *)reader->key.items;
        enum value_type type = skip(&reader->at, "{")   ? VALUE_OBJECT
                               : skip(&reader->at, "[") ? VALUE_LIST
                                                        : VALUE_NULL;
        if (!(type == VALUE_NULL
                  ? read_plain(reader, parent, key)
                  : read_members(reader, value_add(parent, type, key, NULL), depth + 1)))
            return false;
    } while (skip(&reader->at, ","));
    return skip(&reader->at, is_list ? "]" : "}");
}

bool saved_report_is_likely(const char *start)
{
    return skip(&start, "{") && skip(&start, "\"schema\"");
}

/* What every report has, and what is therefore used without a check. */
static bool has_frame(const struct value *tree)
{
    const struct value *warnings = value_get(tree, "warnings");
    const char *kind = value_text(value_get(tree, "source"), "kind");
    if (!warnings || !kind || kind[strspn(kind, "abcdefghijklmnopqrstuvwxyz-")])
        return false;
    ARRAY_EACH (warning, &warnings->members)
        if (warning->type != VALUE_TEXT)
            return false;
    return true;
}

bool saved_report_read(const char *text, struct value *tree, struct fault *fault)
{
    struct json_reader reader = {.at = text};
    tree->type = VALUE_OBJECT;
    bool is_whole = skip(&reader.at, "{") && read_members(&reader, tree, 1) &&
                    !reader.at[strspn(reader.at, SPACES)];
    ARRAY_FREE(&reader.key);
    ARRAY_FREE(&reader.text);
    if (!is_whole)
        return fault_set(fault, "its JSON is %s at byte %zu", *reader.at ? "damaged" : "cut off",
                         (size_t)(reader.at - text));
    if (value_number(tree, "schema") > REPORT_SCHEMA)
        return fault_set(fault, "it is the report of a later waketop, with schema %s",
                         value_text(tree, "schema"));
    return (value_number(tree, "schema") == REPORT_SCHEMA && has_frame(tree)) ||
           fault_set(fault, "it is JSON, but no report of waketop's");
}
