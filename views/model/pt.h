/* The PT snapshots of a capture, and what the live tracer is doing. Snapshots have a budget of
 * their own, and stay until they are deleted. */
#pragma once

#include "decode/pt/blob.h"
#include "decode/pt/tracer.h"

#define SNAPSHOTS_LIMIT_BYTES (1024 * MIB)

/* A zeroed one is empty and valid. */
struct traces {
    ARRAY(struct snapshot *) snapshots; /* in the order in which they came */
    uint64_t arrivals, refused;
    size_t used_bytes;
    struct tracer_status tracer;
    struct thread_list threads;
    uint64_t version; /* changes with any of those */
    struct blob_reader reader;
};

/* Takes blob and tracer chunks. False when one makes no sense. */
bool traces_take(struct traces *traces, struct chunk chunk);

void traces_remove(struct traces *traces, size_t index);
void traces_free(struct traces *traces);

/* "noisy/tick-1k (3677)", or what is known of that. */
struct place_name subject_name(const char *process, const char *thread, uint32_t tid);
struct place_name snapshot_subject(const struct snapshot *snapshot);
const char *snapshot_origin_name(const struct snapshot *snapshot);
