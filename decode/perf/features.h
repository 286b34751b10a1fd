/* What the header of a perf.data file says of the machine that it was recorded on. */
#pragma once

#include "decode/event.h"
#include "decode/support/bytes.h"

enum perf_feature {
    FEATURE_TRACING_DATA = 1,
    FEATURE_BUILD_IDS = 2,
    FEATURE_HOST_NAME = 3,
    FEATURE_OS_RELEASE = 4,
    FEATURE_CPU_COUNTS = 7,
    FEATURE_CPU_NAME = 8,
    FEATURE_CPU_ID = 9,
    FEATURE_COMMAND_LINE = 11, /* never read */
    FEATURE_CPU_TOPOLOGY = 13,
    FEATURE_NUMA_TOPOLOGY = 14,
    FEATURE_CACHES = 20,
    FEATURE_FOLDER_FORMAT = 24,
    FEATURE_CLOCK_DATA = 29,
    FEATURE_HYBRID_TOPOLOGY = 30,
    FEATURE_COUNT,
};

/* As they lie in the file. One that is missing is empty. */
struct perf_features {
    struct bytes of[FEATURE_COUNT];
};

/* Zero is "not known" throughout. */
struct perf_cpu {
    struct cpu_place place;
    uint32_t rank; /* plus one */
    bool is_offline;
};

struct perf_cpus {
    struct perf_cpu *items; /* by id */
    size_t count, capacity;
};

void perf_feature_text(const struct perf_features *features, enum perf_feature feature, char *out,
                       size_t size);
/* The processors as they were when the recording ended. The caller frees them. */
struct perf_cpus perf_cpus_of(const struct perf_features *features);
/* The wall-clock time of a record's. Zero unless the file was recorded with a named clock. */
uint64_t perf_unix_ns(const struct perf_features *features, uint64_t time_ns);
/* The kernel's text about a tracepoint's fields. Empty when the file has none, and overrun too
 * when the list of them is missing or breaks off. */
struct reader perf_format_text(const struct perf_features *features, const char *system,
                               const char *event);
void perf_features_free(struct perf_features *features);
