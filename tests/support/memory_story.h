/* A capture of one process, "app", whose memory and heap follow a known course. */
#pragma once

#include "decode/heap/vocabulary.h"
#include "decode/recording/chunk.h"

enum { PID = 20, TARGET = 1, STACK_COUNT = 4, MAPPING = 3, OTHERS_PID = 100 };

/* What one process holds at a sample. Zero private bytes say that it is not there. */
struct moment {
    uint64_t private_bytes, shared_bytes, data_bytes, tracer_bytes, stack_bytes[STACK_COUNT];
    uint64_t older_frees[STACK_KIND_COUNT];
    uint64_t blocks[STACK_COUNT]; /* where they are not of the story's size */
};

struct story {
    struct moment (*at)(uint64_t s);
    uint64_t seconds, block_bytes;
    enum heap_method method; /* HEAP_POLLED when it is not traced */
    uint32_t sample_bytes;
    int64_t lag_ns; /* by which the heap's samples are older than the process's */
    bool is_approximate;
    bool has_crowd; /* one more process grows fast and ends every few seconds */
};

#define COURSE(name, ...)                                                                          \
    static struct moment name(uint64_t s)                                                          \
    {                                                                                              \
        return (struct moment){.private_bytes = __VA_ARGS__};                                      \
    }
#define BASE (50 * MIB)

/* With a sample each second. */
void play_story(const struct story *story, struct chunk_sink sink);
