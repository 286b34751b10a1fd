/* The files that users will try and waketop does not open: what each is, and what to do. */
#pragma once

#include "decode/support/basics.h"

#define WHAT_OPENS                                                                                 \
    "waketop opens .etl traces, Windows dumps, perf.data, Intel PT and its own recordings"

struct foreign_kind {
    const char *name, *advice;
    bool is_certain; /* false when a raw trace might start so by chance */
    bool is_trace;
};

/* By a file's first bytes. NULL when it is none of them. */
const struct foreign_kind *foreign_find(const uint8_t *start, size_t size);

bool foreign_is_text(const uint8_t *bytes, size_t size);
