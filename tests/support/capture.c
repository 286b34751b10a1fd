#include "tests/support/capture.h"

#include "decode/files/file_kind.h"
#include "decode/pipeline/pipeline.h"
#include "decode/support/text.h"
#include "sources/files/dump.h"
#include "sources/files/etl.h"
#include "sources/files/naming.h"
#include "sources/files/perf_data.h"
#include "sources/files/recording.h"
#include "tests/support/check.h"
#include "tests/support/scenario.h"
#include "views/model/recording_encoder.h"
#include "views/screens/frame/keys.h"
#include "views/screens/frame/window.h"
#include "views/screens/screens.h"

#include <stdio.h>
#include <string.h>

static size_t read_memory(void *context, uint64_t offset, void *out, size_t size)
{
    const struct bytes *file = context;
    size = offset < file->count ? MIN(size, file->count - (size_t)offset) : 0;
    if (size > 0)
        memcpy(out, file->items + offset, size);
    return size;
}

struct file_view view_of(const struct bytes *file)
{
    return (struct file_view){read_memory, (void *)file, file->count};
}

/* As the queue does that a file's chunks go through. */
static void pass_bytes_alone(void *context, struct chunk chunk)
{
    const struct chunk_sink *sink = context;
    sink->take(sink->context, chunk_at(chunk.bytes));
}

struct reading read_capture(const struct bytes *file, struct chunk_sink sink)
{
    struct reading reading = {.file = view_of(file), .sink = {pass_bytes_alone, &sink}};
    enum file_kind kind =
        file_kind_identify(file->items, MIN(file->count, IDENTIFY_BYTES), &reading.fault);
    struct naming naming;
    naming_begin(&naming, &reading, reading.sink, false);
    if (kind == FILE_KIND_ETL)
        file_read_etl(&reading);
    else if (kind == FILE_KIND_DUMP)
        file_read_dump(&reading);
    else if (kind == FILE_KIND_PERF_DATA)
        file_read_perf_data(&reading);
    else if (kind == FILE_KIND_RECORDING)
        file_read_recording(&reading);
    naming_finish(&naming);
    return reading;
}

void take_names(struct symbols *symbols, struct fact_table *table)
{
    struct bytes facts = {0};
    struct event fact;
    char text[TEXT_LIMIT_BYTES];
    while (!symbols_await(symbols, true, NS_PER_S))
        continue;
    symbols_take(symbols, &facts);
    for (struct reader reader = bytes_reader(&facts); fact_next(&reader, &fact, text);)
        fact_table_put(table, &fact, text);
    ARRAY_FREE(&facts);
}

void append_chunk(void *bytes, struct chunk chunk)
{
    bytes_put(bytes, chunk.bytes, chunk.size);
}

struct bytes record_capture(const struct bytes *file, struct span window)
{
    struct bytes recording = {0};
    struct recording_encoder encoder = {.out = {append_chunk, &recording}, .window = window};
    recording_encoder_begin(&encoder);
    read_capture(file, (struct chunk_sink){recording_encoder_take, &encoder});
    recording_encoder_finish(&encoder);
    return recording;
}

struct bytes record_batch(struct batch *batch, unsigned cpu_count, int64_t length_ns)
{
    struct bytes file = {0};
    struct recording_encoder encoder = {.out = {append_chunk, &file}};
    struct pipeline *pipeline = array_allocate(1, sizeof *pipeline);
    recording_encoder_begin(&encoder);
    pipeline_init(pipeline, (struct chunk_sink){recording_encoder_take, &encoder});
    pipeline_set_basis(pipeline, BASIS_TRANSITIONS, "test");
    for (unsigned cpu = 0; cpu < cpu_count; cpu++)
        pipeline_declare_cpu(pipeline, cpu);
    pipeline_add(pipeline, batch);
    pipeline_finish(pipeline, length_ns);
    recording_encoder_finish(&encoder);
    pipeline_free(pipeline);
    free(pipeline);
    batch_free(batch);
    return file;
}

static const char *write_report(struct report report, enum report_format format)
{
    static struct bytes text;
    text.count = 0;
    report_write(&report, format, &text);
    bytes_printf(&text, "%s", "");
    return (const char *)text.items;
}

const char *report_figures(struct model *model, const struct figures *figures,
                           enum report_format format)
{
    return write_report((struct report){.model = model, .figures = figures, .kind = "etl"}, format);
}

const char *report_capture(const struct bytes *file, struct span window, enum report_format format)
{
    struct model *model = model_create(&(struct model_settings){.window = window});
    uint64_t records = read_capture(file, (struct chunk_sink){model_take, model}).records;
    const char *text = write_report((struct report){.model = model,
                                                    .figures = model_totals(model),
                                                    .kind = "etl",
                                                    .file_name = "synthetic.etl",
                                                    .records = records},
                                    format);
    model_destroy(model);
    return text;
}

const char *report_scenario(const char *scenario)
{
    struct bytes file = synthesize(scenario);
    const char *csv = report_capture(&file, (struct span){0}, REPORT_CSV);
    ARRAY_FREE(&file);
    return csv;
}

const char *figure_text(const char *csv, const char *key, ...)
{
    static char value[TEXT_LIMIT_BYTES];
    char start[256] = "\n";
    va_list arguments;
    va_start(arguments, key);
    vsnprintf(start + 1, sizeof start - 2, key, arguments);
    va_end(arguments);
    text_append(start, sizeof start, ",");
    assert_contains(csv, start);
    const char *at = strstr(csv, start) + strlen(start);
    int quoted = *at == '"';
    snprintf(value, sizeof value, "%.*s", (int)strcspn(at, "\n") - 2 * quoted, at + quoted);
    return value;
}

const char *waker_summary(const char *csv, int row)
{
    static const char *const keys[] = {"cause", "process", "thread", "module", "count"};
    static char text[256];
    text[0] = '\0';
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        const char *value = figure_text(csv, "wakers,,%d.%s", row, keys[i]);
        text_append(text, sizeof text, "%s%s", text[0] && value[0] ? " " : "", value);
    }
    return text;
}

char *without_source(const char *csv)
{
    struct bytes kept = {0};
    for (size_t length; *csv; csv += length) {
        length = strcspn(csv, "\n") + 1;
        if (strncmp(csv, "source,", 7) != 0)
            bytes_put(&kept, csv, length);
    }
    bytes_put_u8(&kept, 0);
    return (char *)kept.items;
}

void rig_open(struct rig *rig, const struct bytes *file, int width, int height)
{
    *rig = (struct rig){
        .model = model_create(&(struct model_settings){.history_bytes = 64 * MIB}),
        .status = {.file_name = file ? "synthetic.etl" : NULL,
                   .is_live = !file,
                   .has_ended = file != NULL},
        .grid = {.width = width, .height = height},
    };
    if (file)
        read_capture(file, (struct chunk_sink){model_take, rig->model});
    view_init(&rig->view, screens, !file);
    rig_screen(rig);
}

void rig_open_scenario(struct rig *rig, const char *name, int width, int height)
{
    struct bytes file = synthesize_named(name);
    rig_open(rig, &file, width, height);
    ARRAY_FREE(&file);
}

const char *rig_screen(struct rig *rig)
{
    grid_reset(&rig->grid, rig->grid.width, rig->grid.height);
    frame_update(&rig->frame, &rig->view, rig->model, &rig->status, rig->grid.width,
                 rig->grid.height);
    frame_draw(&rig->frame, &rig->grid);
    rig->model->history.pinned = window_pinned(&rig->view);
    rig->text.count = 0;
    grid_to_text(&rig->grid, &rig->text);
    bytes_printf(&rig->text, "%s", "");
    return (const char *)rig->text.items;
}

const char *rig_input(struct rig *rig, struct input input)
{
    rig->request = keys_handle(&rig->view, rig->model, &rig->status, input);
    return rig_screen(rig);
}

const char *rig_mouse(struct rig *rig, enum key key, const char *text)
{
    const char *screen = rig_screen(rig), *at = strstr(screen, text);
    struct input input = {key, 0, 0};
    assert_contains(screen, text);
    while (screen < at) {
        bool ends_line = text_next_code(&screen) == '\n';
        input.x = ends_line ? 0 : input.x + 1;
        input.y += ends_line;
    }
    return rig_input(rig, input);
}

static uint32_t key_named(const char *name, size_t length)
{
    static const struct {
        const char *name;
        uint32_t key;
    } keys[] = {{"Space", ' '},        {"Left", KEY_CODE_LEFT},      {"Right", KEY_CODE_RIGHT},
                {"Up", KEY_CODE_UP},   {"Down", KEY_CODE_DOWN},      {"Home", KEY_CODE_HOME},
                {"End", KEY_CODE_END}, {"Enter", KEY_CODE_ENTER},    {"Esc", KEY_CODE_ESCAPE},
                {"Tab", KEY_CODE_TAB}, {"PgDn", KEY_CODE_PAGE_DOWN}, {"PgUp", KEY_CODE_PAGE_UP}};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (strlen(keys[i].name) == length && strncmp(keys[i].name, name, length) == 0)
            return keys[i].key;
    assert_int_equal(length, 1);
    return (uint8_t)name[0];
}

const char *rig_keys(struct rig *rig, const char *keys)
{
    for (size_t length; *keys; keys += length + (keys[length] == ' ')) {
        length = strcspn(keys, " ");
        rig_input(rig, (struct input){.key = key_named(keys, length)});
    }
    return rig_screen(rig);
}

void rig_close(struct rig *rig)
{
    model_destroy(rig->model);
    view_free(&rig->view);
    grid_free(&rig->grid);
    ARRAY_FREE(&rig->text);
}
