/* Runs the product's readers, model, reports and screens on bytes in memory. */
#pragma once

#include "decode/batch.h"
#include "sources/files/reading.h"
#include "views/model/model.h"
#include "views/reports/report.h"
#include "views/screens/frame/render.h"

/* `file` must outlive the view. */
struct file_view view_of(const struct bytes *file);
/* Reads a trace or a recording into the sink. Returns what the reader says of it. */
struct reading read_capture(const struct bytes *file, struct chunk_sink sink);
/* Waits for all that the service was asked, and puts its answers into the table. */
void take_names(struct symbols *symbols, struct fact_table *table);
/* A chunk_sink that appends to a struct bytes. */
void append_chunk(void *bytes, struct chunk chunk);
/* What `waketop record FILE` would write. A zeroed window is all of it. */
struct bytes record_capture(const struct bytes *file, struct span window);

/* A recording of a batch of transitions, on CPUs from 0 up. It frees the batch. */
struct bytes record_batch(struct batch *batch, unsigned cpu_count, int64_t length_ns);

/* These return text that lasts until the next of them is called. */
/* What `waketop report FILE` would print. */
const char *report_capture(const struct bytes *file, struct span window, enum report_format format);
/* The CSV report of a scenario's text. */
const char *report_scenario(const char *scenario);
/* The report of a model's figures. */
const char *report_figures(struct model *model, const struct figures *figures,
                           enum report_format format);

/* The value in a CSV report's row that starts with `key`, such as "idle,0,periods". It is "" for
 * null, and a row that is missing fails the test. It lasts until the next call. */
const char *figure_text(const char *csv, const char *key, ...) PRINTF_LIKE(2, 3);
#define figure(csv, ...) strtoll(figure_text(csv, __VA_ARGS__), NULL, 0)
#define assert_figure(csv, key, expected) assert_string_equal(figure_text(csv, key), expected)
/* A row of the wakers, as "cause process thread module count". It lasts until the next call. */
const char *waker_summary(const char *csv, int row);
/* A copy of a CSV report without its rows about the source, for the caller to free. */
char *without_source(const char *csv);

/* The monitor without a terminal. */
struct rig {
    struct model *model;
    struct view view;
    struct monitor_status status;
    struct frame frame;
    struct grid grid;
    struct view_request request; /* the last key's */
    struct bytes text;
};

/* With no file it is a live monitor: give it chunks with model_take. */
void rig_open(struct rig *rig, const struct bytes *file, int width, int height);
/* The same for tests/scenarios/NAME.txt. */
void rig_open_scenario(struct rig *rig, const char *name, int width, int height);
/* Draws, and returns the screen as text. */
const char *rig_screen(struct rig *rig);
const char *rig_input(struct rig *rig, struct input input);
/* The mouse, on the first cell of that text on the screen. */
const char *rig_mouse(struct rig *rig, enum key key, const char *text);
/* Presses keys such as "2 Down n Space", and returns the screen. */
const char *rig_keys(struct rig *rig, const char *keys);
void rig_close(struct rig *rig);
