#include "decode/image/pdb/sites.h"

#include "decode/image/frames.h"
#include "decode/image/pdb/code.h"

/* A site's "binary annotations" are a program that lists ranges of code, with a line for each. */
enum annotation {
    END_OF_ANNOTATIONS,
    SET_CODE_OFFSET,
    CHANGE_CHUNK,
    CHANGE_CODE_OFFSET,
    CHANGE_CODE_LENGTH,
    CHANGE_FILE,
    CHANGE_LINE_OFFSET,
    CHANGE_LINE_END_DELTA,
    CHANGE_RANGE_KIND,
    CHANGE_COLUMN_START,
    CHANGE_COLUMN_END_DELTA,
    CHANGE_CODE_AND_LINE_OFFSET,
    CHANGE_CODE_LENGTH_AND_OFFSET,
    CHANGE_COLUMN_END,
};

struct annotation_state {
    struct pdb_chunk_offset wanted;
    uint32_t chunk;
    uint64_t offset;
    struct pdb_site next; /* the line of the next range to begin */
    bool is_in_range;
    uint64_t range_start;
    struct pdb_site range; /* and that of the last */
    bool is_found;
};

/* One, two or four bytes, the highest first. */
static uint32_t read_compressed(struct reader *reader)
{
    uint32_t value = read_u8(reader);
    if (value < 0x80)
        return value;
    if (value < 0xc0)
        return (value & 0x3f) << 8 | read_u8(reader);
    reader->overrun |= value >= 0xe0;
    value &= 0x1f;
    for (int i = 0; i < 3; i++)
        value = value << 8 | read_u8(reader);
    return value;
}

static int64_t to_signed(uint32_t operand)
{
    return operand & 1 ? -(int64_t)(operand >> 1) : operand >> 1;
}

static void end_range(struct annotation_state *state, uint64_t end)
{
    state->is_found |= state->is_in_range && state->chunk == state->wanted.chunk &&
                       state->range_start <= state->wanted.offset && state->wanted.offset < end;
    state->is_in_range = false;
}

static void begin_range(struct annotation_state *state, uint32_t code_delta)
{
    state->offset += code_delta;
    end_range(state, state->offset);
    if (state->is_found)
        return;
    state->is_in_range = true;
    state->range_start = state->offset;
    state->range = state->next;
}

static void annotate(struct annotation_state *state, struct reader *annotations, uint32_t opcode)
{
    uint32_t operand = read_compressed(annotations);
    switch (opcode) {
    case SET_CODE_OFFSET: state->offset = operand; break;
    case CHANGE_CHUNK:
        /* Offsets start again in each chunk, and lines go on. */
        state->is_in_range = false;
        state->chunk = operand;
        state->offset = 0;
        break;
    case CHANGE_CODE_OFFSET: begin_range(state, operand); break;
    case CHANGE_CODE_LENGTH:
        if (!state->is_in_range)
            begin_range(state, 0);
        state->offset += operand;
        end_range(state, state->offset);
        break;
    case CHANGE_FILE:
        state->next.has_file = true;
        state->next.file = operand;
        break;
    case CHANGE_LINE_OFFSET: state->next.line_delta += to_signed(operand); break;
    case CHANGE_CODE_AND_LINE_OFFSET:
        state->next.line_delta += to_signed(operand >> 4);
        begin_range(state, operand & 0xf);
        break;
    case CHANGE_CODE_LENGTH_AND_OFFSET:
        /* Unlike a length by itself, this one leaves the offset at the range's start. */
        begin_range(state, read_compressed(annotations));
        end_range(state, state->offset + operand);
        break;
    default: annotations->overrun |= opcode > CHANGE_COLUMN_END;
    }
}

/* Reads what follows a site's links. */
static bool read_site(struct reader *body, uint16_t kind, uint32_t scope_chunk,
                      struct pdb_chunk_offset code, struct pdb_site *site)
{
    struct annotation_state state = {
        .wanted = code, .chunk = scope_chunk, .next.inlinee = read_u32(body)};
    if (kind == S_INLINESITE2)
        read_skip(body, 4); /* how often the profile saw it called */
    while (body->left > 0 && !state.is_found) {
        uint32_t opcode = read_compressed(body);
        if (opcode == END_OF_ANNOTATIONS)
            break;
        annotate(&state, body, opcode);
    }
    *site = state.range;
    return state.is_found;
}

static bool search_scope(struct msf *msf, struct msf_part rest, uint32_t scope_chunk,
                         struct pdb_chunk_offset code, struct pdb_sites *sites)
{
    while (rest.size > 0) {
        struct pdb_record record;
        struct pdb_site site;
        if (!pdb_take_record(msf, &rest, &record))
            return false;
        enum pdb_code_kind code_kind = pdb_code_kind_of(record.kind);
        bool is_site = record.kind == S_INLINESITE || record.kind == S_INLINESITE2;
        if (!is_site && (code_kind == PDB_NO_CODE || code_kind == PDB_TRAMPOLINE))
            continue;

        struct reader body = msf_glimpse(msf, record.body);
        read_skip(&body, 4); /* the scope around it */
        struct msf_part inner = msf_take(&rest, read_u32(&body) - rest.offset);
        bool holds_code = is_site && read_site(&body, record.kind, scope_chunk, code, &site);
        if (body.overrun || !msf_holds(msf, inner))
            return false;
        if (holds_code) {
            if (sites->count == INLINED_LIMIT)
                sites->count--;
            *ARRAY_PUSH(sites) = site;
            rest = inner;
        }
    }
    return true;
}

void pdb_sites_find(struct msf *msf, struct msf_part scope, uint32_t scope_chunk,
                    struct pdb_chunk_offset code, struct pdb_sites *sites)
{
    if (!search_scope(msf, scope, scope_chunk, code, sites)) {
        sites->count = 0;
        msf_damaged(msf, "its inlined calls");
    }
}
