#include "tests/support/random_capture.h"

#include "tests/support/capture.h"
#include "tests/support/check.h"
#include "tests/support/etl_writer.h"

enum { TICK_NS = 100 };

static int64_t random_length_ns(uint64_t *seed)
{
    unsigned bits = (unsigned)random_below(seed, random_below(seed, 40) ? 21 : 27);
    return TICK_NS * (1 + (int64_t)random_below(seed, UINT64_C(2) << bits));
}

static void put_transition(struct etl_writer *writer, uint16_t hook, unsigned cpu, int64_t time_ns,
                           unsigned state)
{
    struct bytes payload = {0};
    bytes_put_integer(&payload, state, 4);
    put_zeros(&payload, 12);
    etl_put(writer,
            (struct record_header){.time_ns = time_ns, .cpu = cpu, .id = hook, .version = 2},
            &payload);
    ARRAY_FREE(&payload);
}

struct random_capture random_capture(uint64_t *seed, int64_t length_ns)
{
    struct random_capture capture = {.length_ns = length_ns};
    struct etl_writer writer;
    etl_writer_init(&writer, RANDOM_CPUS);
    put_transition(&writer, 0x0b0a, 0, 0, 0);
    put_transition(&writer, 0x0b0a, 0, length_ns, 0);
    for (unsigned cpu = 0; cpu < RANDOM_CPUS; cpu++) {
        struct random_sleep sleep = {{TICK_NS, 2 * TICK_NS}, cpu, RANDOM_STATES - 1};
        while (sleep.span.to_ns < length_ns) {
            *ARRAY_PUSH(&capture.sleeps) = sleep;
            put_transition(&writer, 0x1239, cpu, sleep.span.from_ns, sleep.state);
            put_transition(&writer, 0x123a, cpu, sleep.span.to_ns, sleep.state);
            sleep.state = (unsigned)random_below(seed, RANDOM_STATES);
            sleep.span.from_ns = sleep.span.to_ns + random_length_ns(seed);
            sleep.span.to_ns = sleep.span.from_ns + random_length_ns(seed);
            if (random_below(seed, 50) == 0) /* exactly on the edge of a chunk */
                sleep.span.to_ns = round_up(sleep.span.to_ns, NS_PER_S);
        }
    }
    capture.file = etl_finish(&writer);
    return capture;
}

struct span random_window(uint64_t *seed, const struct random_capture *capture)
{
    int64_t from_ns = (int64_t)random_below(seed, (uint64_t)capture->length_ns);
    int64_t to_ns =
        from_ns + 1 + (int64_t)random_below(seed, (uint64_t)(capture->length_ns - from_ns));
    if (random_below(seed, 3) == 0)
        return (struct span){round_down(from_ns, NS_PER_S), round_up(to_ns, NS_PER_S)};
    return (struct span){from_ns, to_ns};
}

static void assert_naive_cpu(const struct random_capture *capture, struct span window,
                             const char *csv, unsigned cpu)
{
    int64_t idle_ns = 0, period_ns = 0, under_100_us = 0, periods = 0;
    ARRAY_EACH (sleep, &capture->sleeps) {
        if (sleep->cpu != cpu)
            continue;
        idle_ns += span_length_ns(span_overlap(sleep->span, window));
        if (sleep->span.to_ns < window.from_ns || sleep->span.to_ns >= window.to_ns)
            continue;
        periods++;
        period_ns += span_length_ns(sleep->span);
        under_100_us += span_length_ns(sleep->span) < 100 * NS_PER_US;
    }
    assert_int_equal(figure(csv, "idle,%u,idle_ns", cpu), idle_ns);
    assert_int_equal(figure(csv, "idle,%u,busy_ns", cpu), span_length_ns(window) - idle_ns);
    assert_int_equal(figure(csv, "idle,%u,periods", cpu), periods);
    assert_int_equal(figure(csv, "idle,%u,period_ns", cpu), period_ns);
    assert_int_equal(figure(csv, "idle,%u,histogram.0", cpu), under_100_us);
}

void assert_naive_figures(const struct random_capture *capture, struct span window, const char *csv)
{
    for (unsigned cpu = 0; cpu < RANDOM_CPUS; cpu++)
        assert_naive_cpu(capture, window, csv, cpu);
}

void random_capture_free(struct random_capture *capture)
{
    ARRAY_FREE(&capture->sleeps);
    ARRAY_FREE(&capture->file);
}
