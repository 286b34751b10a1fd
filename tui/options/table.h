/* Every option: its help, its commands, and how its value is read. */
#pragma once

#include "tui/options/pt.h"
#include "tui/options/values.h"

enum {
    MONITOR = 1 << COMMAND_MONITOR,
    REPORT = 1 << COMMAND_REPORT,
    RECORD = 1 << COMMAND_RECORD,
    DOCTOR = 1 << COMMAND_DOCTOR,
    EXPORT = 1 << COMMAND_EXPORT,
    DIFF = 1 << COMMAND_DIFF,
    CAPTURING = MONITOR | REPORT | RECORD,
    TRACE = 1 << COMMAND_TRACE,
    TRACING = CAPTURING | TRACE,
    EVERY = TRACING | DOCTOR | EXPORT | DIFF,
};

struct setting {
    struct options *options;
    const char *value;
    struct fault *fault;
};

struct option {
    const char *name, *value_name, *help;
    bool (*set)(struct setting setting);
    size_t flag_offset; /* of the bool that an option without a value sets */
    unsigned commands;
    char letter;
    bool is_live_only;
    pt_option_parser *set_pt; /* in place of `set` */
};

extern const struct option option_table[];
extern const size_t option_count;

void options_put_help(struct bytes *out);
