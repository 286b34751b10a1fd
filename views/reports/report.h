/* The figures of a capture as text, JSON or CSV. docs/report.md defines each one. */
#pragma once

#include "views/model/model.h"
#include "views/reports/writer.h"

enum report_format { REPORT_TEXT, REPORT_JSON, REPORT_CSV, REPORT_OPENMETRICS };

struct report {
    struct model *model;
    const struct figures *figures;
    /* What the loop knows and the model does not. */
    const char *kind, *file_name;
    uint64_t records;
    bool command_ended;
    int64_t exit_status;
    int exit_signal;
};

void report_write(const struct report *report, enum report_format format, struct bytes *out);
/* What the JSON would hold. The caller frees it. */
struct value report_tree(const struct report *report);

struct section {
    const char *key;
    /* Why the capture cannot fill it, or NULL when it can. */
    const char *(*unavailable)(const struct model *model);
    void (*write)(const struct report *report, struct writer *writer, const char *key);
    void (*print)(const struct report *report, struct bytes *out);
};

extern const struct section idle_section, wakers_section, interrupts_section, hwp_section;
extern const struct section heap_section;
void report_print_idle(const struct report *report, struct bytes *out);
/* The members that describe a state, and its "since_boot". The dump section has them too. */
void report_write_idle_state(struct writer *writer, const struct processor *processor,
                             unsigned index);
void report_write_since_boot(struct writer *writer, const struct model *model, unsigned cpu,
                             unsigned state);
