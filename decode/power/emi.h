/* The answers of Windows's Energy Meter Interface. The layouts are those of the SDK's emi.h. */
#pragma once

#include "decode/power/vocabulary.h"
#include "decode/support/array.h"
#include "decode/support/reader.h"

enum { EMI_NAME_BYTES = 64, EMI_SAMPLE_BYTES = 16 };

struct emi_channel {
    char name[EMI_NAME_BYTES];
    bool has_known_unit;
    bool is_of_one_core;
    /* What it measures. RAPL's channels get the names of Linux, such as "package-1/dram". */
    char zone_name[EMI_NAME_BYTES];
    enum zone_kind kind;
    int package; /* negative where it has none */
};

struct emi_metadata {
    char maker[EMI_NAME_BYTES], model[EMI_NAME_BYTES];
    ARRAY(struct emi_channel) channels; /* in the order of a measurement's samples */
};

/* False, with no channels, for another version than 1 or 2, or for bytes that do not fit it. */
bool emi_read_metadata(struct reader bytes, unsigned version, struct emi_metadata *out);

/* One channel's part of a measurement. A zeroed one is not known. */
struct emi_sample {
    bool is_known;
    uint64_t energy_pwh;
    uint64_t stamp;  /* in units of 100 ns, by a clock of the meter's whose zero is not given */
    int64_t time_ns; /* when it was asked for */
};

struct emi_sample emi_read_sample(struct reader *measurement, int64_t time_ns);
/* Whether the meter has only repeated its last sample, and may yet take another. */
bool emi_is_repeat(struct emi_sample last, struct emi_sample next);
/* What was drawn between the two requests, or NaN. A meter may answer with a sample that it took
 * earlier, so its stamps give the rate. */
double emi_joules_between(struct emi_sample last, struct emi_sample next);
