/* Where Windows code lay and when, against a model that simply remembers. */
#include "decode/support/text.h"
#include "sources/etw/code_map.h"
#include "tests/support/capture.h"
#include "tests/support/check.h"
#include "tests/support/etl_writer.h"
#include "views/model/symbols.h"

enum { PID = 42, BASE = 0x10000000, UNIT = 0x1000, SLOTS = 24, STEPS = 300 };

static const struct etw_clock clock_in_ns = {0, NS_PER_S};

struct piece {
    unsigned first, count; /* of its slots */
    bool is_method;
    char name[16];
};

static struct etw_record record_of(const struct piece *piece, bool loads, struct bytes *payload)
{
    payload->count = 0;
    if (piece->is_method) {
        put_zeros(payload, 16);
        bytes_put_integer(payload, BASE + piece->first * UNIT, 8);
        bytes_put_integer(payload, (uint64_t)piece->count * UNIT, 4);
        put_zeros(payload, 8 + 2);
    } else {
        bytes_put_integer(payload, BASE + piece->first * UNIT, 8);
        bytes_put_integer(payload, (uint64_t)piece->count * UNIT, 8);
        bytes_put_integer(payload, PID, 4);
        put_zeros(payload, 16);
    }
    put_utf16(payload, piece->name);
    return (struct etw_record){.payload = bytes_reader(payload),
                               .pid = PID,
                               .id = (uint16_t)((piece->is_method ? 143 : 5) + !loads),
                               .provider = piece->is_method ? ETW_DOTNET : ETW_KERNEL_PROCESS,
                               .pointer_bytes = 8};
}

static void log_piece(struct sightings *sightings, const struct piece *piece, bool loads,
                      uint64_t ticks)
{
    struct bytes payload = {0};
    struct etw_record record = record_of(piece, loads, &payload);
    record.ticks = ticks;
    sightings_add(sightings, &record);
    ARRAY_FREE(&payload);
}

struct story {
    uint64_t random;
    struct piece slots[SLOTS]; /* a free one has no count */
    struct sightings sightings;
    struct probe {
        uint64_t address, tagged;
        char name[16];
    } probes[STEPS];
};

static unsigned draw(struct story *story, unsigned limit)
{
    story->random = hash_with(story->random, 1);
    return (unsigned)(story->random % limit);
}

/* Unloads what is in a new piece's way, loads it, and notes what some address then is. Few names
 * are drawn, so that the same piece comes back. */
static void take_step(struct story *story, unsigned step)
{
    struct piece piece = {draw(story, SLOTS - 2), 1 + draw(story, 3), draw(story, 2), ""};
    text_append(piece.name, sizeof piece.name, "%c%u-%u", piece.is_method ? 'm' : 'd', piece.count,
                draw(story, 2));
    for (unsigned slot = piece.first; slot < piece.first + piece.count; slot++) {
        struct piece old = story->slots[slot];
        if (old.count > 0)
            log_piece(&story->sightings, &old, false, 10 * step + 1);
        memset(&story->slots[old.first], 0, old.count * sizeof old);
    }
    log_piece(&story->sightings, &piece, true, 10 * step + 3);
    for (unsigned slot = piece.first; slot < piece.first + piece.count; slot++)
        story->slots[slot] = piece;
    unsigned probed = draw(story, SLOTS);
    probed = story->slots[probed].count > 0 ? probed : piece.first;
    story->probes[step].address = BASE + probed * UNIT + 8;
    memcpy(story->probes[step].name, story->slots[probed].name, sizeof piece.name);
}

static void check_answers(struct symbols *symbols, const struct story *story)
{
    struct fact_table table = {.names_limit_bytes = SIZE_MAX};
    take_names(symbols, &table);
    for (const struct probe *probe = story->probes; probe < story->probes + STEPS; probe++) {
        struct code_name name;
        symbol_name_of(&table, PID, probe->tagged, false, &name);
        assert_string_equal(name.has_function ? name.text : name.module, probe->name);
    }
    fact_table_free(&table);
}

/* A file gives all its steps at once, and a live session a few at a time. */
static void play(uint64_t seed, unsigned steps_at_once)
{
    struct story *story = array_allocate(1, sizeof *story);
    struct symbols *symbols = symbols_open();
    struct code_map *map = code_map_open(symbols, PID, CODE_OF_THIS_MACHINE);
    story->random = seed;
    for (unsigned step = 0; step < STEPS; step++)
        take_step(story, step);
    for (unsigned step = 0; step < STEPS; step++) {
        struct probe *probe = &story->probes[step];
        if (step % steps_at_once == 0)
            code_map_take(map, &story->sightings, &clock_in_ns,
                          10 * (int64_t)(step + steps_at_once));
        probe->tagged = code_map_tag(map, probe->address, 10 * (int64_t)step + 5);
        symbols_request(symbols, PID, probe->tagged);
    }
    assert_int_equal(story->sightings.all.count, 0);
    check_answers(symbols, story);
    code_map_close(map);
    symbols_close(symbols);
    sightings_free(&story->sightings);
    free(story);
}

TEST(each_address_is_named_after_the_library_or_method_of_its_time)
{
    for (uint64_t seed = 2; seed < 12; seed++) {
        play(seed, STEPS);
        play(seed, 7);
        play(seed, 1);
    }
}

TEST(a_record_that_is_cut_before_its_text_is_no_sighting)
{
    static const struct {
        uint8_t provider;
        uint16_t id;
        size_t fixed_bytes;
    } layouts[] = {{ETW_KERNEL, 0x030a, 56},     {ETW_KERNEL_PROCESS, 5, 36}, {ETW_IMAGE_ID, 0, 24},
                   {ETW_IMAGE_ID, 36, 32},       {ETW_DOTNET, 141, 36},       {ETW_DOTNET, 143, 36},
                   {ETW_DOTNET_RUNDOWN, 154, 24}};
    for (size_t i = 0; i < COUNT_OF(layouts); i++) {
        for (size_t size = 1; size < 64; size++) {
            struct sightings sightings = {0};
            uint8_t *bytes = memset(array_allocate(size, 1), 'x', size);
            sightings_add(&sightings, &(struct etw_record){.payload = reader_of(bytes, size),
                                                           .id = layouts[i].id,
                                                           .provider = layouts[i].provider,
                                                           .pointer_bytes = 8});
            assert_int_equal(sightings.all.count, size >= layouts[i].fixed_bytes);
            sightings_free(&sightings);
            free(bytes);
        }
    }
}

RUN_TESTS(T(each_address_is_named_after_the_library_or_method_of_its_time),
          T(a_record_that_is_cut_before_its_text_is_no_sighting))
