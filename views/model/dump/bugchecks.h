/* The names of bugchecks and exceptions, and what the watchdogs' parameters mean. */
#pragma once

#include "decode/dump/items.h"
#include "decode/support/basics.h"

enum {
    BUGCHECK_CLOCK_WATCHDOG = 0x101,
    BUGCHECK_DPC_WATCHDOG = 0x133,
    BUGCHECK_LIVE_DUMP = 0x161,
};

/* NULL for a code that has no name here. */
const char *bugcheck_name(uint64_t code);
const char *bugcheck_exception_name(uint64_t code);

/* Any text may be NULL. */
struct explanation {
    const char *cause;
    struct {
        const char *meaning;
        bool is_count; /* and so reads best in decimal */
    } parameters[BUGCHECK_PARAMETER_COUNT];
};

struct explanation bugcheck_explanation(uint64_t code, uint64_t first_parameter);
