#include "decode/heap/profile.h"

#include "decode/support/text.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

enum {
    CLOSED_BOOKS_KEPT = 8,
    /* About what a model needs for a fact beside its text, and for a symbol with its own. */
    FACT_BYTES = 110,
    SYMBOL_BYTES = 170,
    /* Past this many, a stack that holds nothing is named only if it allocates a lot. */
    FEW_STACKS = 256,
};

#define OWN_SYMBOLS_BIT UINT32_C(0x80000000)

struct book *shelf_add(struct shelf *shelf, enum heap_method method, uint32_t pid)
{
    struct book *book = *ARRAY_PUSH(&shelf->books) = allocate_zeroed(1, sizeof *book);
    book->target = event_make(FACT_HEAP_TARGET, 0, 0);
    book->target.heap_target.id = ++shelf->target_count;
    book->target.heap_target.pid = book->symbol_pid = pid;
    book->target.heap_target.method = (uint8_t)method;
    book->has_changed = true;
    while (book->stacks.count < STACK_FIRST)
        *ARRAY_PUSH(&book->stacks) = (struct book_stack){.is_named = true};
    return book;
}

void book_use_own_symbols(struct book *book)
{
    book->symbol_pid = OWN_SYMBOLS_BIT | book->target.heap_target.id;
}

void book_close(struct book *book)
{
    ARRAY_FREE(&book->stacks);
    ARRAY_FREE(&book->frames);
    id_map_free(&book->stack_by_hash);
    id_map_free(&book->asked_addresses);
    book->is_closed = true;
}

static void book_free(struct book *book)
{
    book_close(book);
    meter_free(&book->meter);
    free(book);
}

void shelf_carry(struct shelf *shelf, int64_t until_ns, struct event_list *out)
{
    size_t closed = 0;
    for (size_t i = shelf->books.count; i-- > 0;) {
        struct book *book = shelf->books.items[i];
        meter_carry(&book->meter, until_ns, out);
        if (book->is_closed && ++closed > CLOSED_BOOKS_KEPT) {
            book_free(book);
            ARRAY_REMOVE(&shelf->books, i, 1);
        }
    }
}

void shelf_free(struct shelf *shelf)
{
    ARRAY_EACH (book, &shelf->books)
        book_free(*book);
    ARRAY_FREE(&shelf->books);
    ARRAY_FREE(&shelf->unnamed);
    ARRAY_FREE(&shelf->scratch);
}

/* Stacks are known by a 64-bit hash: among the most that fit, two share one once in 2^31 runs. */
static uint32_t intern_stack(struct book *book, enum stack_kind kind, const uint64_t *frames,
                             size_t depth)
{
    depth = MIN(depth, FRAME_LIMIT);
    uint64_t hash = (uint64_t)kind << 8 | depth;
    for (size_t i = 0; i < depth; i++)
        hash = hash_with(hash, frames[i]);
    uint32_t id = id_map_get(&book->stack_by_hash, hash);
    if (id)
        return id;
    if (book->stacks.count == BOOK_STACK_LIMIT) {
        book_doubt(book, FULL_TABLE_REMARK);
        return STACK_OTHERS;
    }
    id = (uint32_t)book->stacks.count;
    id_map_put(&book->stack_by_hash, hash, id);
    *ARRAY_PUSH(&book->stacks) = (struct book_stack){.first_frame = (uint32_t)book->frames.count,
                                                     .depth = (uint8_t)depth,
                                                     .kind = (uint8_t)kind};
    for (size_t i = 0; i < depth; i++)
        *ARRAY_PUSH(&book->frames) = frames[i];
    return id;
}

uint32_t book_stack(struct book *book, const uint64_t *frames, size_t depth)
{
    return depth > 0 ? intern_stack(book, STACK_KIND_BLOCK, frames, depth) : STACK_NONE;
}

uint32_t book_mapping_stack(struct book *book, const uint64_t *frames, size_t depth)
{
    return intern_stack(book, STACK_KIND_MAPPING, frames, depth);
}

static void add_reason(struct book *book, const char *reason, bool warns)
{
    size_t length = strlen(book->warning);
    if (length > 0 &&
        (length + 1 + strlen(reason) >= sizeof book->warning || strstr(book->warning, reason)))
        return;
    text_append(book->warning, sizeof book->warning, "%s%s", length ? " " : "", reason);
    book->target.heap_target.approximate = book->has_changed = true;
    book->has_warned |= warns;
}

void book_doubt(struct book *book, const char *format, ...)
{
    char reason[REMARK_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    add_reason(book, reason, true);
}

void book_qualify(struct book *book, const char *reason)
{
    add_reason(book, reason, false);
}

void book_end(struct book *book, enum heap_state state, bool warns, const char *format, ...)
{
    if (book->target.heap_target.state != HEAP_TRACING)
        return;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(book->ending, sizeof book->ending, format, arguments);
    va_end(arguments);
    book->target.heap_target.state = (uint8_t)state;
    book->has_changed = true;
    book->has_warned |= warns;
}

static void name_stack(struct book *book, struct shelf *shelf, uint32_t id, struct bytes *facts)
{
    struct book_stack *stack = &book->stacks.items[id];
    const uint64_t *frames = stack->depth ? book->frames.items + stack->first_frame : NULL;
    size_t cost_bytes = FACT_BYTES, length = 0;
    char text[TEXT_LIMIT_BYTES] = "";
    for (size_t i = 0; i < stack->depth && length + sizeof " 1234567812345678" <= sizeof text; i++)
        length += (size_t)snprintf(text + length, sizeof text - length, "%s%" PRIx64, i ? " " : "",
                                   frames[i]);
    for (size_t i = 0; i < stack->depth; i++) {
        if (id_map_get(&book->asked_addresses, frames[i]))
            continue;
        id_map_put(&book->asked_addresses, frames[i], true);
        *ARRAY_PUSH(&shelf->unnamed) = (struct code_address){book->symbol_pid, frames[i] - 1};
        cost_bytes += SYMBOL_BYTES;
    }
    struct event fact = event_make(FACT_HEAP_STACK, 0, 0);
    fact.heap_stack.target = book->target.heap_target.id;
    fact.heap_stack.id = id;
    fact.heap_stack.symbol_pid = book->symbol_pid;
    fact.heap_stack.kind = stack->kind;
    fact_put(facts, &fact, text);
    stack->is_named = true;
    shelf->room_bytes -= MIN(shelf->room_bytes, cost_bytes + length);
}

static void add_totals(struct stack_totals *sum, struct stack_totals more)
{
    sum->bytes += more.bytes;
    sum->blocks += more.blocks;
    sum->allocations += more.allocations;
}

/* Most stacks of a large program hold nothing at any reading, and are never worth their facts. */
static void name_stacks(struct book *book, struct shelf *shelf, uint64_t all_allocations,
                        struct stack_totals *others, struct bytes *facts)
{
    for (uint32_t id = STACK_FIRST; id < book->stacks.count; id++) {
        const struct book_stack *stack = &book->stacks.items[id];
        bool is_busy = stack->totals.allocations > (id < FEW_STACKS ? 0 : all_allocations / 200);
        if (stack->is_named || (stack->totals.bytes == 0 && !is_busy))
            continue;
        if (shelf->room_bytes > 0) {
            name_stack(book, shelf, id, facts);
            continue;
        }
        add_totals(others, stack->totals);
        book_doubt(book, "The call stacks have used their share of --history: further ones count "
                         "as other stacks. A larger --history holds more.");
    }
}

static void put_level(struct event_list *levels, uint32_t id, struct stack_totals totals)
{
    struct event *event = event_add(levels, EVENT_LEVEL, LANE_MEMORY, 0);
    event->level.id = id;
    event->level.bytes = totals.bytes;
    event->level.blocks = (uint32_t)MIN(totals.blocks, UINT32_MAX);
    event->level.allocations = totals.allocations;
}

static void tell_target(struct book *book, struct shelf *shelf, int64_t taken_ns,
                        struct bytes *facts)
{
    char remarks[2 * REMARK_BYTES] = "", text[TEXT_LIMIT_BYTES] = "";
    text_append(remarks, sizeof remarks, "%s%s%s", book->ending,
                book->ending[0] && book->warning[0] ? " " : "", book->warning);
    text_append(text, sizeof text, "%.*s\n%s", (int)strcspn(book->name, "\n"), book->name, remarks);
    if (!book_has_begun(book)) /* so that a query can find its first reading */
        book->target.time_ns = place_reading(shelf->placement, taken_ns);
    fact_put(facts, &book->target, text);
    if (book->has_warned)
        note_put(facts, NOTE_HEAP, "Heap of process %" PRIu32 ": %s", book->target.heap_target.pid,
                 remarks);
    if (!book_has_begun(book))
        shelf->room_bytes -= MIN(shelf->room_bytes, FACT_BYTES + sizeof book->name);
    book->has_changed = book->has_warned = false;
}

static struct event reading_of(const struct book *book, const struct shelf *shelf, int64_t taken_ns)
{
    struct event reading =
        event_make(EVENT_READING, LANE_MEMORY, place_reading(shelf->placement, taken_ns));
    reading.reading.target = book->target.heap_target.id;
    reading.reading.taken_ns = MAX(taken_ns, 0);
    return reading;
}

void book_tell_beginning(struct book *book, struct shelf *shelf, int64_t began_ns,
                         struct batch *out)
{
    tell_target(book, shelf, began_ns, &out->facts);
    put_level(&shelf->scratch, LEVEL_TOTAL, (struct stack_totals){0});
    meter_tell(&book->meter, reading_of(book, shelf, began_ns), &shelf->scratch, &out->events);
}

void book_tell(struct book *book, struct shelf *shelf, int64_t taken_ns, struct batch *out)
{
    struct stack_totals total = {0}, others = book->stacks.items[STACK_OTHERS].totals;
    for (size_t id = STACK_NONE; id < book->stacks.count; id++)
        add_totals(&total, book->stacks.items[id].totals);
    name_stacks(book, shelf, total.allocations, &others, &out->facts);
    put_level(&shelf->scratch, LEVEL_TOTAL, total);
    for (uint32_t id = LEVEL_RESERVED; id < book->stacks.count; id++) {
        const struct book_stack *stack = &book->stacks.items[id];
        struct stack_totals totals = id == STACK_OTHERS ? others : stack->totals;
        if (stack->is_named && (totals.bytes || totals.blocks || totals.allocations))
            put_level(&shelf->scratch, id, totals);
    }
    for (uint32_t kind = 0; kind < STACK_KIND_COUNT; kind++)
        if (book->older_frees[kind] > 0)
            put_level(&shelf->scratch, LEVEL_OLDER + kind,
                      (struct stack_totals){.allocations = book->older_frees[kind]});
    if (book->tracer_bytes > 0)
        put_level(&shelf->scratch, LEVEL_TRACER,
                  (struct stack_totals){.bytes = book->tracer_bytes});
    if (book->has_changed)
        tell_target(book, shelf, taken_ns, &out->facts);
    struct event reading = reading_of(book, shelf, taken_ns);
    reading.reading.allocated_bytes = book->allocated_bytes;
    reading.reading.cost_permille = book->cost_permille;
    meter_tell(&book->meter, reading, &shelf->scratch, &out->events);
    if (book->target.heap_target.state != HEAP_TRACING)
        book_close(book);
}
