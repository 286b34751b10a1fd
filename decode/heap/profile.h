/* Totals per call stack. Every way of tracing a heap fills a book, and the book tells the rest. */
#pragma once

#include "decode/batch.h"
#include "decode/heap/delta_encoder.h"
#include "decode/support/id_map.h"

#define FULL_TABLE_REMARK "The table of call stacks is full: further ones count as other stacks."

enum { BOOK_STACK_LIMIT = 128 * 1024, REMARK_BYTES = 400 };

struct stack_totals {
    uint64_t bytes, blocks, allocations;
};

struct book_stack {
    struct stack_totals totals;
    uint32_t first_frame;
    uint8_t depth, kind;
    bool is_named; /* its frames have gone out as a fact */
};

struct book {
    struct event target;             /* its FACT_HEAP_TARGET */
    uint32_t symbol_pid;             /* under which its addresses are named */
    char name[64];                   /* of the program, where the source knows it */
    ARRAY(struct book_stack) stacks; /* by level id */
    uint64_t allocated_bytes, tracer_bytes;
    uint64_t older_frees[STACK_KIND_COUNT]; /* of what was there before tracing began */
    uint16_t cost_permille;                 /* of a CPU, that tracing takes from the process */

    /* The rest is the book's own. */
    ARRAY(uint64_t) frames;
    struct id_map stack_by_hash, asked_addresses;
    struct meter meter;
    char warning[REMARK_BYTES], ending[REMARK_BYTES];
    bool has_changed, has_warned, is_closed;
};

struct code_address {
    uint32_t symbol_pid;
    uint64_t address;
};

/* The books of one capture. Set `room_bytes` and `placement`, and zero the rest. */
struct shelf {
    ARRAY(struct book *) books;
    uint32_t target_count;
    size_t room_bytes; /* left for the facts that name stacks, which no history ever drops */
    struct placement placement;
    ARRAY(struct code_address) unnamed; /* for the symbol source; the caller empties it */
    struct event_list scratch;
};

/* The shelf owns the book. */
struct book *shelf_add(struct shelf *shelf, enum heap_method method, uint32_t pid);
/* Repeats the readings that are due, and frees the books that were closed long ago. */
void shelf_carry(struct shelf *shelf, int64_t until_ns, struct event_list *out);
void shelf_free(struct shelf *shelf);

/* Names the book's addresses apart from its pid's, which another program may have had. */
void book_use_own_symbols(struct book *book);
/* The id of these return addresses, innermost first. */
uint32_t book_stack(struct book *book, const uint64_t *frames, size_t depth);
/* The same for a stack that maps memory. Without frames it still has an id of its own. */
uint32_t book_mapping_stack(struct book *book, const uint64_t *frames, size_t depth);
/* Marks the totals as approximate, and says why. Each reason is told once, while they fit. */
void book_doubt(struct book *book, const char *format, ...) PRINTF_LIKE(2, 3);
/* The same for a reason that is too common to be worth a warning. */
void book_qualify(struct book *book, const char *reason);
/* Says why tracing is over. One that stopped by itself is worth a warning. */
void book_end(struct book *book, enum heap_state state, bool warns, const char *format, ...)
    PRINTF_LIKE(4, 5);

/* These touch the shelf, so they belong to its thread. */
/* Tells the totals as they stand at taken_ns. After book_end it also closes the book, which its
 * source must then leave alone. */
void book_tell(struct book *book, struct shelf *shelf, int64_t taken_ns, struct batch *out);
/* Tells that nothing was outstanding yet at began_ns, whatever the totals are by now. */
void book_tell_beginning(struct book *book, struct shelf *shelf, int64_t began_ns,
                         struct batch *out);

/* For one that is given up before its beginning was told. */
void book_close(struct book *book);

static inline bool book_has_begun(const struct book *book)
{
    return book->meter.reading.kind != 0;
}
