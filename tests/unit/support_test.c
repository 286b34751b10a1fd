/* The readers and writers of bytes, and the merge, against literal bytes and plain models. */
#include "decode/pipeline/merge.h"
#include "decode/support/text.h"
#include "tests/support/check.h"
#include "tests/support/etl_writer.h"

static void assert_varint(uint64_t value, const char *hex)
{
    struct bytes expected = {0}, written = {0};
    put_hex(&expected, hex);
    bytes_put_varint(&written, value);
    assert_int_equal(written.count, expected.count);
    assert_memory_equal(written.items, expected.items, expected.count);
    for (size_t after = 0; after < 3; after++, bytes_put_u8(&expected, 0xff)) {
        struct reader reader = bytes_reader(&expected);
        assert_int_equal(read_varint(&reader), value);
        assert_int_equal(reader.left, after);
        assert_false(reader.overrun);
    }
    struct reader cut = reader_of(written.items, written.count - 1);
    assert_int_equal(read_varint(&cut), 0);
    assert_true(cut.overrun);
    ARRAY_FREE(&expected);
    ARRAY_FREE(&written);
}

TEST(varints)
{
    assert_varint(0, "00");
    assert_varint(127, "7f");
    assert_varint(128, "80 01");
    assert_varint(16383, "ff 7f");
    assert_varint(16384, "80 80 01");
    assert_varint(624485, "e5 8e 26");
    assert_varint(UINT64_MAX, "ff ff ff ff ff ff ff ff ff 01");
}

TEST(utf16_at_every_alignment)
{
    static const char *const tails[] = {"", "\x7f", "\xc2\x80z", "\xc4\x80",
                                        "\xf0\x9f\x92\xa4 zzz"};
    for (int length = 0; length < 10; length++) {
        for (size_t i = 0; i < COUNT_OF(tails); i++) {
            char text[32] = "", read[32];
            struct bytes bytes = {0};
            text_append(text, sizeof text, "%.*s%s", length, "abcdefghij", tails[i]);
            put_utf16(&bytes, text);
            put_utf16(&bytes, "next");
            struct reader reader = bytes_reader(&bytes);
            text_read_utf16(&reader, read, sizeof read);
            assert_string_equal(read, text);
            assert_int_equal(reader.left, 10);
            ARRAY_FREE(&bytes);
        }
    }
}

static void collect(void *list, const struct event *events, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        assert_int_equal(events[i].cpu, events->cpu);
        *ARRAY_PUSH((struct event_list *)list) = events[i];
    }
}

static int by_time_cpu_and_arrival(const void *one, const void *other)
{
    const struct event *a = one, *b = other;
    return a->time_ns != b->time_ns ? ORDER(a->time_ns, b->time_ns)
           : a->cpu != b->cpu       ? ORDER(a->cpu, b->cpu)
                                    : ORDER(a->words[0], b->words[0]);
}

TEST(the_merge_agrees_with_a_sort)
{
    uint64_t seed = 1;
    for (unsigned cpu_count = 1; cpu_count < 20; cpu_count++) {
        struct merge merge = {0};
        struct event_list sorted = {0}, merged = {0};
        for (int64_t watermark_ns = 0; watermark_ns <= 200; watermark_ns += 20) {
            merge_release(&merge, watermark_ns, (struct burst_sink){collect, &merged});
            for (int i = 0; i < 50; i++) {
                struct event *event =
                    event_add(&sorted, EVENT_TIMER, (unsigned)random_below(&seed, cpu_count),
                              watermark_ns + (int64_t)random_below(&seed, 40));
                event->words[0] = sorted.count;
                merge_add(&merge, event);
            }
        }
        merge_release(&merge, INT64_MAX, (struct burst_sink){collect, &merged});
        ARRAY_SORT(&sorted, by_time_cpu_and_arrival);
        assert_int_equal(merged.count, sorted.count);
        for (size_t i = 0; i < sorted.count; i++)
            assert_int_equal(merged.items[i].words[0], sorted.items[i].words[0]);
        merge_free(&merge);
        ARRAY_FREE(&sorted);
        ARRAY_FREE(&merged);
    }
}

RUN_TESTS(T(varints), T(utf16_at_every_alignment), T(the_merge_agrees_with_a_sort))
