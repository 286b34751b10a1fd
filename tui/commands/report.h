/* `waketop report`: the figures of a whole capture. */
#pragma once

#include "tui/loop.h"

enum exit_status command_report(const struct options *options);

struct reporting {
    struct loop loop;
    struct model *model;
    struct report report;
    uint64_t started_ms;
};

/* Reads the capture to its end, and fills `report`. Call report_command_close either way. */
bool report_command_read(struct reporting *reporting, const struct options *options,
                         struct fault *fault);
void report_command_close(struct reporting *reporting);
