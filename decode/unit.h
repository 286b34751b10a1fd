/* The units of figures, and how each is written. */
#pragma once

#include <stddef.h>

enum unit {
    UNIT_PLAIN,
    UNIT_PER_S,
    UNIT_PERCENT,
    UNIT_NS,
    UNIT_US,
    UNIT_BYTES,
    UNIT_BYTES_PER_S,
    UNIT_MHZ,
    UNIT_WATTS,
    UNIT_COUNT,
};

/* A plain number's texts are empty. */
struct unit_row {
    const char *key;      /* ends the keys of reports */
    const char *symbol;   /* in ASCII, as it is typed */
    const char *suffix;   /* follows a number on a screen */
    const char *base_key; /* Prometheus wants base units */
    double base_factor;
    double notable_change; /* changes of these sizes rank alike */
};

extern const struct unit_row unit_table[UNIT_COUNT];

/* Adds a unit's key to a name, unless the name ends with it: "parked_percent", but "watts". */
void unit_append_key(char *name, size_t size, const char *key);
