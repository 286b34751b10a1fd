/* Devices that a program finds by their interface class.
 *
 * A kind's setting describes its devices, with semicolons between them. A description is made of
 * options, each WORD or WORD=NUMBER. These suit every kind: `denied`; `pending`, whose answers take
 * 20 ms; `gone=N`, which is removed after N answers; and `hung=N`, which after as many neither
 * answers nor honours a cancellation. */
#pragma once

#include "tests/windows/standin/trace.h"

struct device_request {
    DWORD code, in_size, out_size;
    const uint8_t *in;
    uint64_t ticks; /* when the driver answers, which may be long before the program looks */
};

struct device {
    const struct device_kind *kind;
    unsigned number; /* within its kind */
    char description[1024];
    unsigned answer_count;
};

struct device_kind {
    const char *setting;
    GUID interface_class;
    /* Returns an error, or appends the answer. */
    ULONG (*answer)(struct device *device, struct device_request request, struct bytes *out);
};

extern const struct device_kind meter_kind, battery_kind;

/* An option without a number is 1. */
int64_t device_option(const struct device *device, const char *word, int64_t otherwise);
/* Whether it has given as many answers as an option says. */
bool device_has_reached(const struct device *device, const char *word);
