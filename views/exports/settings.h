/* What to export, and where to. */
#pragma once

#include "decode/recording/segment.h"

enum export_format { EXPORT_JSONL, EXPORT_TRACE_EVENT, EXPORT_FOLDED };

struct export_settings {
    enum export_format format;
    struct span window; /* from the start of the capture; zeroed means all of it */
    size_t snapshot;    /* the only one to take, from one; zero takes all */
    void (*write)(void *context, const struct bytes *text);
    void *context;
};
