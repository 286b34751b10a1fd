/* Trends, the questions of growth that a history answers, and the Heap screen. */
#include "decode/heap/delta_encoder.h"
#include "decode/pipeline/pipeline.h"
#include "tests/support/capture.h"
#include "tests/support/check.h"
#include "tests/support/heap_scenario.h"
#include "views/model/heap/stacks.h"
#include "views/screens/heap/process.h"
#include "views/text/heap_words.h"

static int by_value(const void *one, const void *other)
{
    return ORDER(*(const double *)one, *(const double *)other);
}

TEST(growth_is_the_median_of_all_slopes)
{
    static double slopes[SERIES_LIMIT * SERIES_LIMIT];
    uint64_t seed = 3;
    for (int round = 0; round < 2000; round++) {
        struct byte_series series = {.count = 3 + random_below(&seed, round % 8 ? 6 : 60)};
        size_t count = 0;
        for (size_t late = 0; late < series.count; late++) {
            series.times_ns[late] = (int64_t)(late * NS_PER_S + random_below(&seed, NS_PER_S / 2));
            series.bytes[late] = 1 + (int64_t)random_below(&seed, round % 2 ? 3 : 100000);
            for (size_t early = 0; early < late; early++)
                slopes[count++] = (double)(series.bytes[late] - series.bytes[early]) * 1e9 /
                                  (double)(series.times_ns[late] - series.times_ns[early]);
        }
        qsort(slopes, count, sizeof *slopes, by_value);
        double error =
            trend_of(&series).bytes_per_s - (slopes[count / 2] + slopes[(count - 1) / 2]) / 2;
        assert_true(error > -1e-6 && error < 1e-6);
    }
}

static void assert_shape(const char *digits, const char *expected)
{
    struct byte_series series = {.count = strlen(digits)};
    for (size_t i = 0; i < series.count; i++) {
        series.times_ns[i] = (int64_t)i * NS_PER_S;
        series.bytes[i] = 1000000 + 40960 * (int64_t)(digits[i] - '0');
    }
    assert_string_equal(trend_shape_name(trend_of(&series).shape), expected);
}

TEST(shapes_are_told_apart)
{
    assert_shape("09", "");
    assert_shape("5555555", "flat");
    assert_shape("5595555555", "flat");
    assert_shape("5555559555", "flat");
    assert_shape("5555559556", "flat");
    assert_shape("5515555555", "flat");
    assert_shape("5555551555", "flat");
    assert_shape("0123456789", "steady");
    assert_shape("0102324354657687", "steady");
    assert_shape("0369999999", "plateau");
    assert_shape("0123456666", "plateau");
    assert_shape("0000099999", "plateau");
    assert_shape("0000000369", "rising");
    assert_shape("0369036903690369", "sawtooth");
    assert_shape("9876543210", "falling");
}

static void put_value(struct event_list *values, uint32_t pid, uint32_t born_s, uint64_t bytes)
{
    struct event *value = event_add(values, EVENT_MEMORY_VALUE, LANE_MEMORY, 0);
    value->memory_value.id = pid;
    value->memory_value.born_s = born_s;
    value->memory_value.bytes = bytes;
}

static void put_process(struct bytes *facts, uint32_t pid, int64_t at_s, const char *name)
{
    struct event fact = event_make(FACT_PROCESS, 0, at_s * NS_PER_S);
    fact.process.pid = pid;
    fact_put(facts, &fact, name);
}

/* Private memory as a live source tells it. Pid 40 goes to another process at 20 s. */
static void play_machine(struct model *model, int64_t seconds)
{
    static struct pipeline pipeline;
    struct delta_encoder encoder = {0};
    struct batch batch = {0};
    struct event_list values = {0};
    struct event capture = event_make(FACT_CAPTURE, 0, 0);
    capture.capture.system = SYSTEM_WINDOWS;
    pipeline_init(&pipeline, (struct chunk_sink){model_take, model});
    pipeline_declare_cpu(&pipeline, 0);
    pipeline_set_basis(&pipeline, BASIS_TRANSITIONS, "synthetic");
    chain_assert(&pipeline.chains, 0, ACTIVITY_IDLE, 0);
    fact_put(&batch.facts, &capture, "lab");
    fact_put(&batch.facts, &(struct event){.kind = FACT_HEAP_TARGET}, NULL);
    put_process(&batch.facts, 10, 0, "cache");
    put_process(&batch.facts, 20, 0, "leaky\x1b[31m");
    put_process(&batch.facts, 30, 0, "collector");
    put_process(&batch.facts, 40, 0, "first");
    put_process(&batch.facts, 40, 20, "second");
    for (int64_t s = 0; s < seconds; s++) {
        put_value(&values, 10, 0, (uint64_t)MIN(s + 1, 5) * 100 * MIB);
        put_value(&values, 20, 0, 40 * MIB + (uint64_t)s * 200 * KIB);
        put_value(&values, 30, 0, 80 * MIB + (uint64_t)(s % 7) * MIB);
        put_value(&values, 40, s < 20 ? 0 : 20, s < 20 ? MIB : 900 * MIB);
        struct event sample =
            event_make(EVENT_MEMORY_SAMPLE, LANE_MEMORY, s * NS_PER_S + 900 * NS_PER_MS);
        sample.memory_sample.taken_ns = sample.time_ns;
        delta_encoder_put(&encoder, sample, &values, &batch.events);
        pipeline_add(&pipeline, &batch);
        pipeline_seal(&pipeline, (s + 1) * NS_PER_S);
    }
    pipeline_free(&pipeline);
    delta_encoder_free(&encoder);
    batch_free(&batch);
    ARRAY_FREE(&values);
}

static const struct process_growth *named(const struct growth *growth, const char *name)
{
    ARRAY_EACH (process, &growth->processes)
        if (strncmp(process->name, name, strlen(name)) == 0)
            return process;
    fail_msg("no process %s", name);
    abort();
}

TEST(a_history_and_running_totals_agree_on_any_window)
{
    enum { SECONDS = 1500 };
    struct model *history = model_create(&(struct model_settings){.history_bytes = 64 * MIB});
    uint64_t seed = 9;
    play_machine(history, SECONDS);
    for (int round = 0; round < 24; round++) {
        int64_t from_ms = 1000 + (int64_t)random_below(&seed, 90000);
        int64_t length_ms = 9000 + (int64_t)random_below(&seed, round % 2 ? 100000 : 1400000);
        struct span window = {from_ms * NS_PER_MS, (from_ms + length_ms) * NS_PER_MS};
        struct model *running = model_create(&(struct model_settings){.window = window});
        play_machine(running, SECONDS);
        const struct growth *ours = model_growth(history, window);
        const struct growth *theirs = model_growth(running, window);
        assert_int_equal(ours->processes.count, theirs->processes.count);
        ARRAY_EACH (process, &ours->processes) {
            const struct trend *a = &process->private_memory;
            const struct trend *b = &named(theirs, process->name)->private_memory;
            assert_int_equal(a->sample_count, b->sample_count);
            assert_int_equal(a->bytes, b->bytes);
            assert_int_equal(a->change_bytes, b->change_bytes);
            assert_memory_equal(&a->bytes_per_s, &b->bytes_per_s, sizeof(double));
        }
        const struct trend *leak = &named(ours, "leaky")->memory;
        int64_t samples = (from_ms + length_ms + 99) / 1000 - (from_ms + 99) / 1000;
        assert_int_equal(leak->change_bytes, samples * 200 * (int64_t)KIB);
        assert_int_equal(leak->bytes_per_s, 200 * KIB);
        model_destroy(running);
    }
    model_destroy(history);
}

TEST(a_reused_pid_is_two_rows_and_no_growth)
{
    struct model *model = model_create(&(struct model_settings){0});
    play_machine(model, 40);
    const struct growth *growth = model_growth(model, model->span);
    assert_int_equal(growth->processes.items[0].pid, 20);
    assert_true(named(growth, "first")->has_ended);
    assert_false(named(growth, "second")->has_ended);
    assert_int_equal(named(growth, "second")->memory.shape, SHAPE_FLAT);
    assert_int_equal(named(growth, "cache")->memory.shape, SHAPE_PLATEAU);
    assert_int_equal(named(growth, "collector")->memory.shape, SHAPE_SAWTOOTH);
    model_destroy(model);
}

TEST(a_recording_of_any_part_replays_the_same_heap)
{
    static const struct span windows_ms[] = {{0, 0}, {13000, 19000}, {3500, 27250}, {20000, 25000}};
    struct bytes file = synthesize_leak(8, 30, "");
    for (size_t i = 0; i < COUNT_OF(windows_ms); i++) {
        struct span window = {windows_ms[i].from_ns * NS_PER_MS, windows_ms[i].to_ns * NS_PER_MS};
        struct bytes recording = record_capture(&file, window);
        char *expected = without_source(report_capture(&file, window, REPORT_CSV));
        char *replayed = without_source(report_capture(&recording, (struct span){0}, REPORT_CSV));
        assert_contains(replayed, "leaky.exe+0x1010");
        assert_string_equal(replayed, expected);
        free(expected);
        free(replayed);
        ARRAY_FREE(&recording);
    }
    ARRAY_FREE(&file);
}

static void open_machine(struct rig *rig, int width, int height)
{
    rig_open(rig, NULL, width, height);
    play_machine(rig->model, 40);
    rig_screen(rig);
}

static void open_leak(struct rig *rig, int width, int height)
{
    struct bytes file = synthesize_leak(8, 30, "");
    rig_open(rig, &file, width, height);
    ARRAY_FREE(&file);
}

TEST(grids)
{
    struct rig rig;
    open_machine(&rig, 100, 30);
    assert_contains(rig_screen(&rig), "+200 KiB/s steady");
    assert_matches_file(rig_keys(&rig, "5"), "heap-processes-100x30.txt");
    rig_close(&rig);
    open_leak(&rig, 80, 24);
    assert_matches_file(rig_keys(&rig, "h Enter"), "heap-stacks-80x24.txt");
    rig.grid.ascii = true;
    assert_matches_file(rig_keys(&rig, "c Down"), "heap-tree-80x24-ascii.txt");
    rig_close(&rig);
}

TEST(h_asks_for_the_selected_process_unless_it_has_ended)
{
    struct rig rig;
    open_machine(&rig, 100, 30);
    assert_contains(rig_screen(&rig), "; h traces leaky");
    rig_keys(&rig, "2 h"); /* that screen made no offer */
    assert_int_equal(rig.request.kind, VIEW_NONE);
    rig.grid.height = 12; /* nor has the Overview room for one */
    rig_keys(&rig, "1 h");
    assert_int_equal(rig.request.kind, VIEW_NONE);
    rig.grid.height = 30;
    rig_keys(&rig, "1 h");
    assert_int_equal(rig.request.live.kind, REQUEST_TRACE_HEAP);
    assert_int_equal(rig.request.live.pid, 20);
    assert_contains(rig_keys(&rig, "/ C a c Enter"), "by growth, like \"Cac\", 1-1 of 1");
    rig_keys(&rig, "h");
    assert_int_equal(rig.request.live.kind, REQUEST_TRACE_HEAP);
    assert_int_equal(rig.request.live.pid, 10);
    assert_contains(rig_keys(&rig, "Esc / f i r Enter h"), "Process 40 has ended");
    assert_int_equal(rig.request.kind, VIEW_NONE);
    assert_contains(rig_keys(&rig, "Esc o o PgUp"), ">second");
    assert_contains(rig_keys(&rig, "o PgUp"), ">cache");
    rig_close(&rig);
}

static void take_facts(struct rig *rig, struct bytes *facts)
{
    struct bytes encoded = {0};
    model_take(rig->model, chunk_encode_facts(&encoded, facts));
    ARRAY_FREE(facts);
    ARRAY_FREE(&encoded);
}

TEST(a_refusal_stands_where_the_stacks_would)
{
    struct rig rig;
    struct bytes facts = {0};
    open_machine(&rig, 100, 30);
    assert_contains(rig_keys(&rig, "h"), "Tracing was asked for.");
    assert_contains(rig_screen(&rig), "grows steadily");
    fact_put_note(&facts, NOTE_HEAP, "It needs root.");
    take_facts(&rig, &facts);
    assert_contains(rig_screen(&rig), "─\n It needs root.");
    assert_contains(rig_keys(&rig, "Down"), "Not traced.");
    rig_close(&rig);
}

static void name_code(struct bytes *facts, uint32_t symbol_pid, uint64_t return_address,
                      const char *text)
{
    struct event symbol = event_make(FACT_SYMBOL, 0, 0);
    symbol.symbol.pid = symbol_pid;
    symbol.symbol.address = return_address - 1;
    fact_put(facts, &symbol, text);
}

TEST(the_program_s_function_is_blamed_and_not_the_container_that_it_used)
{
    struct rig rig;
    struct bytes facts = {0};
    open_leak(&rig, 100, 30);
    const struct growth *growth = model_growth(rig.model, rig.model->span);
    const struct heap_growth *heap = &named(growth, "leaky")->heap;
    struct call_stack calls;
    heap_stack_of(growth, heap->target, heap->stacks.items[0].id, &calls);
    uint32_t symbol_pid = call_stack_at(&calls, 0)->pid;
    name_code(&facts, symbol_pid, 0x401010, "void std::vector<int>::grow<int>(int&&)\nleaky.exe\n");
    name_code(&facts, symbol_pid, 0x401310, "std::string app::parse(std::string)\nleaky.exe\n");
    take_facts(&rig, &facts);
    assert_contains(rig_keys(&rig, "h Enter"), "In leaky.exe, std::string app::parse() grows");
    assert_contains(rig_screen(&rig), "300  std::string app::parse() < ");
    assert_contains(rig_screen(&rig), " void std::vector<int>::grow<int>(int&&)  leaky.exe");
    rig_close(&rig);
}

TEST(what_was_not_measured_is_not_told_as_zero)
{
    char sampled[TEXT_LIMIT_BYTES] = "", probed[TEXT_LIMIT_BYTES] = "";
    struct process_growth process = {.heap = {.method = HEAP_UPROBES, .remarks = ""}};
    process.heap.cost_percent = process.heap.allocations_per_s = __builtin_nan("");
    heap_words_totals(&process, probed, sizeof probed);
    assert_string_equal(probed, "0 B outstanding in 0 blocks. Exact since attaching.");
    process.heap.sample_bytes = 32 * KIB;
    heap_words_totals(&process, sampled, sizeof sampled);
    assert_string_equal(sampled,
                        "Too little was allocated for a sample, which comes every 32 KiB.");
}

TEST(heap_bytes_never_pass_for_private_memory)
{
    struct process_growth process = {.heap.outstanding = {.bytes = 2 * MIB, .sample_count = 3}};
    assert_string_equal(process_format_size(&process, true).text, "-");
    assert_string_equal(process_format_size(&process, false).text, "2 MiB");
    process.memory = (struct trend){.bytes = 5 * MIB, .sample_count = 1};
    assert_string_equal(process_format_size(&process, true).text, "5 MiB");
}

TEST(a_process_s_first_snapshot_needs_a_yes)
{
    struct rig rig;
    open_machine(&rig, 80, 24);
    assert_contains(rig_keys(&rig, "5 H"), "starts a thread in it and locks its heaps. y/n");
    assert_int_equal(rig.request.kind, VIEW_NONE);
    rig_keys(&rig, "Enter");
    assert_int_equal(rig.request.kind, VIEW_NONE);
    rig_keys(&rig, "H y");
    assert_int_equal(rig.request.live.kind, REQUEST_SNAPSHOT_HEAP);
    rig_keys(&rig, "H");
    assert_int_equal(rig.request.live.pid, 20);
    rig_keys(&rig, "Down H");
    assert_int_equal(rig.request.kind, VIEW_NONE);
    rig_close(&rig);
}

static void set_mark(struct rig *rig, int64_t at_s)
{
    struct bytes facts = {0};
    struct event mark = event_make(FACT_MARK, 0, 0);
    mark.mark.at_ns = at_s * NS_PER_S;
    fact_put(&facts, &mark, NULL);
    take_facts(rig, &facts);
}

TEST(any_two_marks_can_be_compared)
{
    struct rig rig;
    open_leak(&rig, 100, 30);
    assert_contains(rig_keys(&rig, "h b"), "Set a mark with m");
    set_mark(&rig, 25);
    assert_contains(rig_keys(&rig, "b"), "leaky.exe+0x1010 grew most: +200 KiB.");
    set_mark(&rig, 3);
    set_mark(&rig, 13);
    assert_contains(rig_keys(&rig, "Esc b c a"), "grew most: +880 KiB.");
    assert_contains(rig_keys(&rig, "Esc b Enter"), "grew most: +480 KiB.");
    rig_close(&rig);
}

TEST(every_size_and_key_is_safe_and_ascii_stays_ascii)
{
    static const char *const keys[] = {
        "Space", "Left", "Right", "Up", "Down", "Enter", "Esc", "Home", "End", "PgDn", "+", "-",
        "0",     "v",    "c",     "o",  "/",    "b",     "a",   "H",    "y",   "h",    "?", "h"};
    uint64_t seed = 1;
    for (int is_live = 0; is_live < 2; is_live++) {
        struct rig rig;
        (is_live ? open_machine : open_leak)(&rig, 80, 24);
        rig.grid.ascii = true;
        for (int64_t at_s = 5; at_s < 60; at_s += 15)
            set_mark(&rig, at_s);
        for (int round = 0; round < 2500; round++) {
            rig.grid.width = (int)random_below(&seed, round % 4 ? 90 : 260);
            rig.grid.height = (int)random_below(&seed, round % 4 ? 26 : 70);
            if (round % 3 == 0)
                rig_input(&rig, (struct input){
                                    KEY_CODE_MOUSE_DOWN + (uint32_t)random_below(&seed, 4),
                                    (int)random_below(&seed, 90), (int)random_below(&seed, 30)});
            if (round % 20 == 0)
                rig_keys(&rig, "/ Esc");
            for (const char *at = rig_keys(&rig, keys[random_below(&seed, COUNT_OF(keys))]); *at;
                 at++)
                assert_true(*at == '\n' || (*at >= ' ' && *at <= '~'));
        }
        rig_close(&rig);
    }
}

RUN_TESTS(T(growth_is_the_median_of_all_slopes), T(shapes_are_told_apart),
          T(a_history_and_running_totals_agree_on_any_window),
          T(a_reused_pid_is_two_rows_and_no_growth),
          T(a_recording_of_any_part_replays_the_same_heap), T(grids),
          T(h_asks_for_the_selected_process_unless_it_has_ended),
          T(a_refusal_stands_where_the_stacks_would), T(heap_bytes_never_pass_for_private_memory),
          T(the_program_s_function_is_blamed_and_not_the_container_that_it_used),
          T(what_was_not_measured_is_not_told_as_zero), T(a_process_s_first_snapshot_needs_a_yes),
          T(any_two_marks_can_be_compared), T(every_size_and_key_is_safe_and_ascii_stays_ascii))
