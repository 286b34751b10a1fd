#include "decode/fact.h"

#include "decode/schema.h"

#include <stdarg.h>
#include <stdio.h>

enum { FACT_ENDED_BIT = 0x80 };

void fact_put(struct bytes *facts, const struct event *fact, const char *text)
{
    size_t length = text ? MIN(strlen(text), TEXT_LIMIT_BYTES - 1) : 0;
    bytes_put_u8(facts, (uint8_t)(fact->kind | (fact->ended ? FACT_ENDED_BIT : 0)));
    bytes_put_varint(facts, fact->cpu);
    bytes_put_varint(facts, (uint64_t)MAX(fact->time_ns, 0));
    schema_encode_fields(facts, fact);
    bytes_put_varint(facts, length);
    bytes_put(facts, text, length);
}

void fact_put_note(struct bytes *facts, enum note_topic topic, const char *format, ...)
{
    char text[TEXT_LIMIT_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);

    struct event note = event_make(FACT_NOTE, 0, 0);
    note.note.topic = (uint8_t)topic;
    fact_put(facts, &note, text);
}

bool fact_next(struct reader *facts, struct event *fact, char text[TEXT_LIMIT_BYTES])
{
    while (facts->left > 0) {
        uint8_t tag = read_u8(facts);
        uint64_t cpu = read_varint(facts);
        *fact = event_make(tag % STORED_KIND_LIMIT, (unsigned)cpu, read_varint_ns(facts));
        fact->ended = (tag & FACT_ENDED_BIT) != 0;
        schema_decode_fields(facts, fact);
        struct reader words = read_part(facts, read_varint(facts));
        if (facts->overrun)
            return false;
        if (!kind_is(fact->kind, KIND_FACT) || cpu >= LANE_LIMIT)
            continue;
        size_t length = MIN(words.left, TEXT_LIMIT_BYTES - 1);
        if (length > 0)
            memcpy(text, words.next, length);
        text[length] = '\0';
        return true;
    }
    return false;
}
