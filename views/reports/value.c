#include "views/reports/value.h"

#include "decode/support/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

struct value *value_add(struct value *parent, enum value_type type, const char *key,
                        const char *text)
{
    struct value *value = ARRAY_PUSH(&parent->members);
    *value = (struct value){.type = type, .key = text_duplicate(key), .text = text_duplicate(text)};
    if (type == VALUE_NUMBER)
        value->number = strcmp(text, "true") == 0 ? 1 : strtod(text, NULL);
    return value;
}

const struct value *value_get(const struct value *object, const char *key)
{
    for (size_t i = 0; object && i < object->members.count; i++) {
        const struct value *member = &object->members.items[i];
        if (member->key && strcmp(member->key, key) == 0)
            return member->type == VALUE_NULL ? NULL : member;
    }
    return NULL;
}

const char *value_text(const struct value *object, const char *key)
{
    const struct value *member = value_get(object, key);
    return member ? member->text : NULL;
}

double value_number(const struct value *object, const char *key)
{
    const struct value *member = value_get(object, key);
    return member && member->type == VALUE_NUMBER ? member->number : (double)NAN;
}

/* NOLINTNEXTLINE(misc-no-recursion): the writer bounds the depth */
void value_free(struct value *value)
{
    ARRAY_EACH (member, &value->members)
        value_free(member);
    ARRAY_FREE(&value->members);
    free(value->key);
    free(value->text);
}
