#include "tests/support/payload.h"

#include "decode/support/text.h"
#include "tests/support/check.h"

#include <string.h>

static const struct decoded *decode_start(struct etw_record record, const char *hex, size_t size)
{
    static struct decoded decoded;
    struct bytes bytes = {0};
    char text[TEXT_LIMIT_BYTES];
    put_hex(&bytes, hex);
    size = MIN(size, bytes.count);
    void *exact =
        array_duplicate(bytes.items, size); /* so that a sanitizer sees any read past it */
    record.payload = reader_of(exact, size);
    batch_free(&decoded.batch);
    memset(&decoded, 0, sizeof decoded);
    decoded.decoder.clock.ticks_per_s = 10000000;
    etw_decode(&decoded.decoder, &record, &decoded.batch);
    struct reader facts = bytes_reader(&decoded.batch.facts);
    while (decoded.fact_count < COUNT_OF(decoded.facts) &&
           fact_next(&facts, &decoded.facts[decoded.fact_count], text))
        text_copy(decoded.texts[decoded.fact_count++], sizeof decoded.texts[0], text);
    free(exact);
    ARRAY_FREE(&bytes);
    return &decoded;
}

static struct etw_record record_of(enum etw_provider provider, unsigned id, unsigned version)
{
    return (struct etw_record){.ticks = 10000,
                               .cpu = 3,
                               .id = (uint16_t)id,
                               .provider = (uint8_t)provider,
                               .version = (uint8_t)version,
                               .pointer_bytes = 8};
}

const struct decoded *decode_record(struct etw_record record, const char *hex)
{
    return decode_start(record, hex, SIZE_MAX);
}

const struct decoded *decode_hex(enum etw_provider provider, unsigned id, unsigned version,
                                 const char *hex)
{
    const struct decoded *decoded = decode_record(record_of(provider, id, version), hex);
    assert_int_equal(decoded->decoder.undecoded, 0);
    return decoded;
}

static void check_misfit(const struct decoded *decoded, unsigned id, size_t size)
{
    if (decoded->decoder.undecoded != 1 || decoded->batch.events.count || decoded->fact_count)
        fail_msg("event %u (0x%x) of %u bytes was accepted", id, id, (unsigned)size);
}

void assert_misfit(enum etw_provider provider, unsigned id, unsigned version, const char *hex)
{
    check_misfit(decode_record(record_of(provider, id, version), hex), id, strlen(hex) / 2);
}

void assert_needs_every_byte(enum etw_provider provider, unsigned id, unsigned version,
                             const char *hex)
{
    struct bytes bytes = {0};
    put_hex(&bytes, hex);
    decode_hex(provider, id, version, hex);
    for (size_t size = 0; size < bytes.count; size++)
        check_misfit(decode_start(record_of(provider, id, version), hex, size), id, size);
    ARRAY_FREE(&bytes);
}
