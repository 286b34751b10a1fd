#include "decode/etw/deep_idle.h"

#include "decode/support/text.h"

enum {
    KEPT_FIELD_LIMIT = 8,
    HAS_MORE = 0x80,
    TYPE_MASK = 0x1f,
    SHAPE_MASK = 0x60,
    FIXED_ARRAY = 0x20,
    COUNTED_ARRAY = 0x40,
    CUSTOM = 0x60,
};

enum in_type {
    IN_UTF16 = 1,
    IN_STRING = 2,
    IN_BINARY = 14,
    IN_SID = 19,
    IN_COUNTED_UTF16 = 22,
    IN_COUNTED_STRING = 23,
    IN_STRUCT = 24,
    IN_COUNTED_BINARY = 25,
};

static const struct fixed_type {
    uint8_t size;
    bool is_integer;
} fixed_types[TYPE_MASK + 1] = {
    [3] = {1, true},   [4] = {1, true},    [5] = {2, true},  [6] = {2, true},
    [7] = {4, true},   [8] = {4, true},    [9] = {8, true},  [10] = {8, true},
    [11] = {4, false}, [12] = {8, false},  [13] = {4, true}, [15] = {16, false},
    [17] = {8, true},  [18] = {16, false}, [20] = {4, true}, [21] = {8, true},
};

const char *const deep_idle_names[2] = {"ProcessorExitDeepIdle", "ProcessorEnterDeepIdle"};

static void skip_tags(struct reader *metadata)
{
    while (read_u8(metadata) & HAS_MORE)
        continue;
}

static bool skip_value(struct reader *bytes, unsigned type)
{
    char unused[8];
    switch (type) {
    case IN_UTF16: text_read_utf16(bytes, unused, sizeof unused); return true;
    case IN_STRING: text_read_string(bytes, unused, sizeof unused); return true;
    case IN_BINARY:
    case IN_COUNTED_UTF16:
    case IN_COUNTED_STRING:
    case IN_COUNTED_BINARY: read_skip(bytes, read_u16(bytes)); return true;
    case IN_SID: read_skip(bytes, 6u + 4u * (read_u16(bytes) >> 8)); return true;
    case IN_STRUCT: return true; /* its members follow as fields of their own */
    default: read_skip(bytes, fixed_types[type].size); return fixed_types[type].size > 0;
    }
}

static void keep_field(struct payload *payload, bool entering, uint8_t index, const char *name,
                       unsigned size)
{
    struct event *event = payload_event(payload, EVENT_DEEP_IDLE_FIELD);
    event->deep_idle.entering = entering;
    event->deep_idle.field = index;
    for (unsigned i = 0; i < size; i++)
        event->deep_idle.value |= (uint64_t)read_u8(&payload->bytes) << 8 * i;

    if (!(payload->decoder->named_deep_idle_fields[entering] >> index & 1)) {
        struct event fact = payload_fact(payload, FACT_DEEP_IDLE_NAME, 0);
        fact.deep_idle.entering = entering;
        fact.deep_idle.field = index;
        fact_put(&payload->out->facts, &fact, name);
    }
}

/* Keeps the plain integers, and steps over the rest. */
static bool decode_fields(struct payload *payload, struct reader *metadata, bool entering)
{
    uint8_t kept = 0;
    while (metadata->left > 0 && kept < KEPT_FIELD_LIMIT) {
        char name[64];
        text_read_string(metadata, name, sizeof name);
        unsigned in_type = read_u8(metadata), type = in_type & TYPE_MASK;
        unsigned shape = in_type & SHAPE_MASK;
        if (in_type & HAS_MORE && read_u8(metadata) & HAS_MORE)
            skip_tags(metadata);
        if (shape == 0 && fixed_types[type].is_integer) {
            keep_field(payload, entering, kept++, name, fixed_types[type].size);
            continue;
        }
        if (shape == CUSTOM || (shape != 0 && type == IN_STRUCT))
            break; /* what follows cannot be placed, and the event itself is what matters */
        unsigned count = shape == FIXED_ARRAY     ? read_u16(metadata)
                         : shape == COUNTED_ARRAY ? read_u16(&payload->bytes)
                                                  : 1;
        for (; count > 0 && !payload->bytes.overrun; count--)
            if (!skip_value(&payload->bytes, type))
                return false;
    }
    if (metadata->overrun || payload->bytes.overrun)
        return false;
    payload->decoder->named_deep_idle_fields[entering] |= (uint16_t)((1u << kept) - 1);
    return true;
}

bool etw_decode_deep_idle(struct payload *payload)
{
    struct reader item = payload->record->metadata;
    unsigned size = read_u16(&item);
    if (size < 2)
        return true; /* not a TraceLogging event, so not one of ours */
    struct reader metadata = read_part(&item, size - 2);
    char name[64];
    skip_tags(&metadata);
    text_read_string(&metadata, name, sizeof name);

    bool entering = strcmp(name, deep_idle_names[true]) == 0;
    if (!entering && strcmp(name, deep_idle_names[false]) != 0)
        return !metadata.overrun;
    payload_event(payload, EVENT_DEEP_IDLE)->deep_idle.entering = entering;
    return decode_fields(payload, &metadata, entering);
}
