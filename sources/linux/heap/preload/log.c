#include "sources/linux/heap/preload/log.h"

#include "sources/linux/heap/preload/process.h"

enum { NO_PIECE = PIECE_LIMIT };

static uint32_t piece, used_units;

static struct shared_piece *header_of(uint32_t index)
{
    return &setup.arena->units[(size_t)index * PIECE_UNITS].piece;
}

static uint32_t take_piece(uint32_t first)
{
    for (uint32_t index = first; index < setup.piece_count; index++) {
        _Atomic uint8_t *state = &setup.arena->piece_states[index];
        if (*state == PIECE_FREE &&
            atomic_compare_exchange_strong(state, &(uint8_t){PIECE_FREE}, PIECE_TAKEN))
            return index;
    }
    return NO_PIECE;
}

/* Children start in the upper half, so that a storm of brief ones leaves room for those that run.
 */
struct shared_process *log_begin(void)
{
    piece = take_piece(used_units == 0 ? 0 : setup.piece_count / 2);
    used_units = 1;
    if (piece == NO_PIECE) {
        setup.arena->lacks_pieces = true;
        return NULL;
    }
    struct shared_process *shared = &header_of(piece)->process;
    shared->pid = process_id();
    shared->began_ns = process_coarse_now_ns();
    setup.arena->piece_states[piece] = PIECE_FIRST;
    return shared;
}

uint32_t log_append(enum record_kind kind, size_t size)
{
    uint32_t units = (uint32_t)((size + UNIT_BYTES - 1) / UNIT_BYTES);
    if (used_units + units > PIECE_UNITS) {
        uint32_t next = take_piece(0);
        if (next == NO_PIECE)
            return 0;
        log_publish();
        header_of(piece)->next = next + 1;
        piece = next;
        used_units = 1;
    }
    uint32_t record = piece * PIECE_UNITS + used_units;
    used_units += units;
    *(struct shared_record *)record_at(record) = (struct shared_record){kind, (uint16_t)units};
    count_up(&process.shared->tracer_bytes, (uint64_t)units * UNIT_BYTES);
    return record;
}

void log_publish(void)
{
    header_of(piece)->used_units = used_units;
}
