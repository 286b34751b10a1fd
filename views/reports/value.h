/* A report as values in memory, for the outputs that are worked out from it. */
#pragma once

#include "decode/support/array.h"

#include <stdbool.h>

enum value_type { VALUE_NULL, VALUE_NUMBER, VALUE_TEXT, VALUE_LIST, VALUE_OBJECT };

struct value {
    enum value_type type;
    char *key;     /* NULL inside a list */
    char *text;    /* of a number too; NULL for the other types */
    double number; /* false and true are 0 and 1 */
    ARRAY(struct value) members;
};

/* Appends a member, with copies of the texts. The address holds until the parent next grows. */
struct value *value_add(struct value *parent, enum value_type type, const char *key,
                        const char *text);
/* These take NULL for a value that is not there. NULL, or NaN, when the member is null too. */
const struct value *value_get(const struct value *object, const char *key);
const char *value_text(const struct value *object, const char *key);
double value_number(const struct value *object, const char *key);
void value_free(struct value *value);
