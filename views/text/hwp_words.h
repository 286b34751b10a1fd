/* Performance requests in words, the same on screens and in the text report. */
#pragma once

#include "views/model/hwp/hwp.h"
#include "views/text/format.h"

enum hwp_field {
    FIELD_MIN,
    FIELD_MAX,
    FIELD_DESIRED,
    FIELD_EPP,
    FIELD_WINDOW,
    REQUEST_FIELD_COUNT
};

const char *hwp_words_field_name(enum hwp_field field);
/* The register's own number where the request is one, and else the event's percentage. */
struct word hwp_words_field(const struct hwp_request_view *request, enum hwp_field field);
/* Such as "4-47", or "20-100%". */
struct word hwp_words_range(const struct hwp_request_view *request);
/* Such as "400-4700 MHz". The maximum must be known. */
struct word hwp_words_frequency_range(const struct hwp_figures *hwp);
/* Such as "0x80002f04", "level 166" or "P2". */
struct word hwp_words_raw(const struct hwp_request_view *request);
struct word hwp_words_qos_class(int64_t qos_class);
/* Appends the sentence for CPUs that firmware or heat held back in the window, if any were. */
bool hwp_words_caps(struct model *model, const struct figures *figures, char *out, size_t size);
/* Rounded, with a dash for NaN. */
struct word hwp_words_whole(double value);
