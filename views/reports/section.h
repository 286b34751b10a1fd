/* What a report is made from, and what each of its sections provides. */
#pragma once

#include "views/model/model.h"
#include "views/reports/writer.h"

struct report {
    struct model *model;
    const struct figures *figures;
    /* What the loop knows and the model does not. */
    const char *kind, *file_name;
    uint64_t records;
    uint32_t stacks_pid, stacks_tid; /* whose stacks are listed; zero for anyone's */
    bool command_ended;
    int64_t exit_status;
    int exit_signal;
};

struct section {
    const char *key;
    /* Optional. Why the capture cannot fill it, or NULL when it can. */
    const char *(*unavailable)(const struct model *model);
    void (*write)(const struct report *report, struct writer *writer, const char *key);
    void (*print)(const struct report *report, struct bytes *out);
};
