/* Groups any number of processors into the rows that fit, by topology. */
#pragma once

#include "views/model/machine.h"

enum grouping {
    GROUPING_AUTOMATIC,
    GROUPING_CPU,
    GROUPING_CORE,
    GROUPING_CACHE,
    GROUPING_GROUP,
    GROUPING_NODE,
    GROUPING_SOCKET,
    GROUPING_BLOCK, /* runs of equal length, where the topology is unknown or gives too few rows */
    GROUPING_COUNT,
};

/* A run of `order`. */
struct row {
    size_t first, count;
};

struct rows {
    ARRAY(const struct processor *) order; /* every processor, neighbours together */
    ARRAY(struct row) rows;
    enum grouping grouping;   /* the one in use */
    uint64_t machine_version; /* of the processors that `order` points to */
};

/* Groups the processors in `scope` (all, if it is empty). P and E cores never share a row. A
 * chosen grouping may give more than `room` rows. */
void rows_build(struct rows *rows, const struct machine *machine, struct row scope,
                enum grouping grouping, size_t room);
void rows_free(struct rows *rows);

const char *rows_grouping_name(enum grouping grouping);
/* Such as "S0 L3.2" or "core 5 P"; "" for a block. */
void row_name(const struct rows *rows, struct row row, char *out, size_t size);
/* Such as "0-7,64-71". */
void row_cpu_list(const struct rows *rows, struct row row, char *out, size_t size);
/* Such as "2 sockets, 256 CPUs" or "2P+4E, 8 CPUs". */
void rows_describe_machine(const struct machine *machine, char *out, size_t size);
