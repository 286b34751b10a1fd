/* The history answers exactly, whatever its summaries, and stays within its limit. */
#include "tests/support/capture.h"
#include "tests/support/check.h"
#include "tests/support/random_capture.h"
#include "tests/support/scenario.h"

#include <math.h>

static struct model *load(const struct bytes *file, size_t history_bytes)
{
    struct model *model = model_create(&(struct model_settings){.history_bytes = history_bytes});
    read_capture(file, (struct chunk_sink){model_take, model});
    return model;
}

TEST(reports_and_screens_agree_with_a_naive_count)
{
    for (uint64_t round = 0; round < 6; round++) {
        uint64_t seed = round;
        struct random_capture capture = random_capture(&seed, 250 * NS_PER_S);
        struct model *model = load(&capture.file, 64 * MIB);
        for (int i = 0; i < 20; i++) {
            struct span window = random_window(&seed, &capture);
            assert_naive_figures(&capture, window,
                                 report_figures(model, model_figures(model, window), REPORT_CSV));
            if (i < 4)
                assert_naive_figures(&capture, window,
                                     report_capture(&capture.file, window, REPORT_CSV));
        }
        model_destroy(model);
        random_capture_free(&capture);
    }
}

TEST(timeline_cells_hold_the_shares_of_their_time)
{
    static const int64_t cells_ns[] = {1000, 3 * NS_PER_MS, 200 * NS_PER_MS, NS_PER_S,
                                       10 * NS_PER_S};
    uint64_t seed = 7;
    struct random_capture capture = random_capture(&seed, 400 * NS_PER_S);
    struct model *model = load(&capture.file, 64 * MIB);
    for (size_t i = 0; i < COUNT_OF(cells_ns); i++) {
        int64_t cell_ns = cells_ns[i], start_ns = round_down(90 * NS_PER_S, cell_ns);
        const struct time_cell *row =
            timeline_row(model_timeline(model, start_ns, cell_ns, 30, GAUGES_NONE), 1);
        for (int x = 0; x < 30; x++) {
            struct span cell = {start_ns + x * cell_ns, start_ns + (x + 1) * cell_ns};
            double share = 0;
            ARRAY_EACH (sleep, &capture.sleeps)
                if (sleep->cpu == 1 && sleep->state == 2)
                    share += (double)span_length_ns(span_overlap(sleep->span, cell)) / cell_ns;
            assert_true(fabs(row[x].shares[ACTIVITY_STATE + 2] - share) < 0.01);
        }
    }
    model_destroy(model);
    random_capture_free(&capture);
}

struct bounded {
    struct model *model;
    size_t peak_bytes;
};

static void take_and_weigh(void *context, struct chunk chunk)
{
    struct bounded *bounded = context;
    model_take(bounded->model, chunk);
    bounded->peak_bytes = MAX(bounded->peak_bytes, history_used_bytes(&bounded->model->history));
}

TEST(the_oldest_goes_first_unless_it_is_pinned)
{
    uint64_t seed = 3;
    struct random_capture capture = random_capture(&seed, 2000 * NS_PER_S);
    struct span pinned = {10 * NS_PER_S, 20 * NS_PER_S};
    struct span newest = {1990 * NS_PER_S, 1999 * NS_PER_S};
    for (int pins = 0; pins <= 1; pins++) {
        struct bounded bounded = {
            model_create(&(struct model_settings){.history_bytes = 100 * KIB}), 0};
        struct model *model = bounded.model;
        model->history.pinned = pins ? pinned : (struct span){0};
        read_capture(&capture.file, (struct chunk_sink){take_and_weigh, &bounded});
        assert_in_range(bounded.peak_bytes, 90 * KIB, 100 * KIB);
        assert_naive_figures(&capture, newest,
                             report_figures(model, model_figures(model, newest), REPORT_CSV));
        const char *csv = report_figures(model, model_figures(model, pinned), REPORT_CSV);
        if (pins)
            assert_naive_figures(&capture, pinned, csv);
        else
            assert_figure(csv, "idle,0,unknown_ns", "10000000000");
        model_destroy(model);
    }
    random_capture_free(&capture);
}

/* The second model is made to forget its answers before each question. */
static void take_and_compare(void *context, struct chunk chunk)
{
    enum { WIDTH = 12 };
    struct model **models = context;
    const struct time_cell *rows[2];
    const struct figures *outlines[2];
    models[1]->history.evictions++;
    for (size_t i = 0; i < 2; i++) {
        model_take(models[i], chunk);
        int64_t end_ns = models[i]->span.to_ns;
        int64_t cell_ns = end_ns < 100 * NS_PER_S ? 300 * NS_PER_MS : 20 * NS_PER_S;
        int64_t start_ns = round_up(end_ns, cell_ns) - WIDTH * cell_ns;
        rows[i] = timeline_row(model_timeline(models[i], start_ns, cell_ns, WIDTH, GAUGES_NONE), 1);
        outlines[i] = model_outline(models[i]);
    }
    for (size_t activity = 0; activity < ACTIVITY_COUNT; activity++) {
        assert_int_equal(figures_get(outlines[0], 1, TALLY_TIME, activity).sum,
                         figures_get(outlines[1], 1, TALLY_TIME, activity).sum);
        for (size_t x = 0; rows[0] && x < WIDTH; x++)
            assert_true(fabsf(rows[0][x].shares[activity] - rows[1][x].shares[activity]) < 1e-3);
    }
}

TEST(answers_that_grow_with_the_history_equal_fresh_ones)
{
    uint64_t seed = 5;
    struct random_capture capture = random_capture(&seed, 600 * NS_PER_S);
    struct model_settings settings = {.history_bytes = 100 * KIB};
    struct model *models[] = {model_create(&settings), model_create(&settings)};
    read_capture(&capture.file, (struct chunk_sink){take_and_compare, models});
    assert_true(models[0]->history.evictions > 0);
    model_destroy(models[0]);
    model_destroy(models[1]);
    random_capture_free(&capture);
}

static bool spill_to_memory(void *disk, struct chunk chunk, uint64_t *offset)
{
    *offset = ((struct bytes *)disk)->count;
    append_chunk(disk, chunk);
    return true;
}

TEST(a_file_larger_than_the_history_loses_nothing)
{
    uint64_t seed = 4;
    struct random_capture capture = random_capture(&seed, 600 * NS_PER_S);
    struct bytes disk = {0};
    struct model *model = model_create(&(struct model_settings){.history_bytes = 100 * KIB});
    model->history.disk = view_of(&disk);
    model->history.spill = spill_to_memory;
    read_capture(&capture.file, (struct chunk_sink){model_take, model});
    assert_true(disk.count > 50 * KIB && history_used_bytes(&model->history) <= 100 * KIB);
    for (int i = 0; i < 10; i++) {
        struct span window = random_window(&seed, &capture);
        assert_naive_figures(&capture, window,
                             report_figures(model, model_figures(model, window), REPORT_CSV));
    }
    model_destroy(model);
    ARRAY_FREE(&disk);
    random_capture_free(&capture);
}

TEST(a_reused_id_keeps_each_of_its_names)
{
    struct fact_table table = {.names_limit_bytes = MIB};
    struct event process = event_make(FACT_PROCESS, 0, 10);
    process.process.pid = 41;
    fact_table_put(&table, &process, "first");
    process.time_ns = 30;
    fact_table_put(&table, &process, "second");
    process.time_ns = 20;
    assert_string_equal(fact_find_alive(&table, &process)->text, "first");
    process.time_ns = 40;
    assert_string_equal(fact_find_alive(&table, &process)->text, "second");
    fact_table_free(&table);
}

struct counted_file {
    struct file_view file;
    unsigned reads;
};

static size_t read_and_count(void *context, uint64_t offset, void *out, size_t size)
{
    struct counted_file *counted = context;
    counted->reads++;
    return counted->file.read_at(counted->file.context, offset, out, size);
}

TEST(two_spans_asked_for_in_turn_are_each_worked_out_once)
{
    struct bytes trace = synthesize_named("laptop");
    struct bytes recording = record_capture(&trace, (struct span){0});
    struct counted_file counted = {.file = view_of(&recording)};
    struct model *model = model_create(&(struct model_settings){.history_bytes = 64 * MIB});
    assert_true(
        model_open_index(model, (struct file_view){read_and_count, &counted, recording.count}));
    struct span part = {0, 2 * NS_PER_S};
    const struct figures *of_all = model_figures(model, model->span);
    const struct figures *of_part = model_figures(model, part);
    unsigned reads = counted.reads;

    for (int frame = 0; frame < 3; frame++) {
        assert_ptr_equal(model_figures(model, model->span), of_all);
        assert_ptr_equal(model_figures(model, part), of_part);
    }
    assert_int_equal(counted.reads, reads);
    assert_int_equal(figures_total(of_all, 0, TALLY_TIME).sum, span_length_ns(model->span));
    assert_int_equal(figures_total(of_part, 0, TALLY_TIME).sum, 2 * NS_PER_S);

    model_figures(model, (struct span){0, NS_PER_S});
    assert_true(counted.reads > reads);
    assert_int_equal(figures_total(of_part, 0, TALLY_TIME).sum, 2 * NS_PER_S);
    model_destroy(model);
    ARRAY_FREE(&recording);
    ARRAY_FREE(&trace);
}

RUN_TESTS(T(two_spans_asked_for_in_turn_are_each_worked_out_once),
          T(reports_and_screens_agree_with_a_naive_count),
          T(timeline_cells_hold_the_shares_of_their_time),
          T(answers_that_grow_with_the_history_equal_fresh_ones),
          T(the_oldest_goes_first_unless_it_is_pinned),
          T(a_file_larger_than_the_history_loses_nothing), T(a_reused_id_keeps_each_of_its_names))
