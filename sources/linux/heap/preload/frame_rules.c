#include "sources/linux/heap/preload/frame_rules.h"

#include "decode/support/reader.h"

#include <dwarf.h>

enum { DWARF_BP = 6, DWARF_SP = 7, DWARF_RETURN = 16, REMEMBERED_LIMIT = 4, WORD_BYTES = 8 };
enum { RED_ZONE_WORDS = 16 };
enum { RELATIVE_32 = DW_EH_PE_pcrel | DW_EH_PE_sdata4, MINUS_EIGHT = 0x78 /* as LEB128 */ };

/* Where a register was saved, in words below the frame's end; or one of these. */
enum { UNCHANGED = 0, UNDEFINED = -1, AT_FRAME_POINTER = -2, ELSEWHERE = -3 };
/* In place of a base register. */
enum { STORED_BELOW_BP = 100, UNKNOWN_BASE };

struct cfi_row {
    uint64_t base_register, frame_bytes;
    int64_t bp_words, return_words;
};

struct cfi_search {
    uintptr_t address, location; /* the row is complete once the second has passed the first */
    struct reader function_entry, common_entry;
    struct cfi_row row, initial, remembered[REMEMBERED_LIMIT];
    size_t remembered_count;
    bool is_signal;
};

static void place_register(struct cfi_row *row, uint64_t number, int64_t words)
{
    if (number == DWARF_BP)
        row->bp_words = words;
    else if (number == DWARF_RETURN)
        row->return_words = words;
    else if (number == DWARF_SP)
        row->base_register = UNKNOWN_BASE;
}

/* A function that realigns its stack keeps the frame's end a little below its frame pointer. */
static void follow_base_expression(struct cfi_row *row, struct reader *code)
{
    const uint8_t *bytes = code->next + 1;
    uint64_t size = read_varint(code);
    read_skip(code, size);
    row->base_register = UNKNOWN_BASE;
    if (size == 3 && !code->overrun && bytes[0] == DW_OP_breg6 && bytes[1] >> 6 == 1 &&
        bytes[2] == DW_OP_deref) {
        row->base_register = STORED_BELOW_BP;
        row->frame_bytes = 0x80u - bytes[1];
    }
}

static void follow_register_expression(struct cfi_row *row, struct reader *code)
{
    uint64_t number = read_varint(code), size = read_varint(code);
    const uint8_t *bytes = read_bytes(code, size);
    bool is_at_bp = bytes && size == 2 && bytes[0] == DW_OP_breg6 && bytes[1] == 0;
    place_register(row, number, is_at_bp ? AT_FRAME_POINTER : ELSEWHERE);
}

/* Returns false for one that is not understood. */
static bool follow_instruction(struct cfi_search *search, struct reader *code)
{
    struct cfi_row *row = &search->row;
    unsigned byte = read_u8(code), operand = byte & 0x3f;
    switch (byte & 0xc0 ? byte & 0xc0 : byte) {
    case DW_CFA_nop: break;
    case DW_CFA_GNU_args_size: read_varint(code); break;
    case DW_CFA_advance_loc: search->location += operand; break;
    case DW_CFA_advance_loc1: search->location += read_u8(code); break;
    case DW_CFA_advance_loc2: search->location += read_u16(code); break;
    case DW_CFA_advance_loc4: search->location += read_u32(code); break;
    case DW_CFA_def_cfa_register: row->base_register = read_varint(code); break;
    case DW_CFA_def_cfa: row->base_register = read_varint(code); __attribute__((fallthrough));
    case DW_CFA_def_cfa_offset: row->frame_bytes = read_varint(code); break;
    case DW_CFA_offset: place_register(row, operand, (int64_t)read_varint(code)); break;
    case DW_CFA_def_cfa_expression: follow_base_expression(row, code); break;
    case DW_CFA_expression: follow_register_expression(row, code); break;
    case DW_CFA_same_value: place_register(row, read_varint(code), UNCHANGED); break;
    case DW_CFA_register:
        place_register(row, read_varint(code), ELSEWHERE);
        read_varint(code);
        break;
    case DW_CFA_undefined: place_register(row, read_varint(code), UNDEFINED); break;
    case DW_CFA_restore_extended:
        operand = (unsigned)read_varint(code);
        __attribute__((fallthrough));
    case DW_CFA_restore:
        place_register(row, operand,
                       operand == DWARF_BP ? search->initial.bp_words
                                           : search->initial.return_words);
        break;
    case DW_CFA_remember_state:
        if (search->remembered_count == REMEMBERED_LIMIT)
            return false;
        search->remembered[search->remembered_count++] = *row;
        break;
    case DW_CFA_restore_state:
        if (search->remembered_count == 0)
            return false;
        *row = search->remembered[--search->remembered_count];
        break;
    default: return false;
    }
    return true;
}

static bool follow_instructions(struct cfi_search *search, struct reader *code)
{
    while (code->left > 0 && search->location <= search->address)
        if (!follow_instruction(search, code))
            return false;
    return !code->overrun;
}

/* The loader has mapped these tables, and C++ exceptions trust their lengths too. */
static void open_entry(struct reader *entry, const uint8_t *start)
{
    uint32_t size = load_u32(start);
    *entry = reader_of(start + 4, size == UINT32_MAX ? 0 : size);
}

/* Leaves `entry` at its instructions. */
static bool read_common_entry(struct cfi_search *search, struct reader *entry)
{
    if (read_u32(entry) != 0 || read_u8(entry) != 1 || read_u8(entry) != 'z')
        return false;
    const uint8_t *letters = entry->next;
    while (read_u8(entry) != 0)
        continue;
    if (read_varint(entry) != 1 || read_u8(entry) != MINUS_EIGHT || read_u8(entry) != DWARF_RETURN)
        return false;
    struct reader data = read_part(entry, read_varint(entry));
    bool has_relative_addresses = false;
    for (; *letters; letters++) {
        unsigned encoding = *letters == 'S' ? 0 : read_u8(&data);
        if (*letters == 'S')
            search->is_signal = true;
        else if (*letters == 'R')
            has_relative_addresses = encoding == RELATIVE_32;
        else if (*letters == 'P' && (encoding & 7) == DW_EH_PE_udata4)
            read_u32(&data);
        else if (*letters != 'L')
            return false;
    }
    return has_relative_addresses && !data.overrun;
}

static bool read_function_entry(struct cfi_search *search, const uint8_t *start)
{
    struct reader *entry = &search->function_entry, *common = &search->common_entry;
    open_entry(entry, start);
    uint32_t common_distance = read_u32(entry);
    search->location = (uintptr_t)start + 8 + (uintptr_t)(int32_t)read_u32(entry);
    if (search->address - search->location >= read_u32(entry) || common_distance == 0)
        return false;
    read_skip(entry, read_varint(entry));
    open_entry(common, start + 4 - common_distance);
    if (!read_common_entry(search, common) || !follow_instructions(search, common))
        return false;
    search->initial = search->row;
    return search->is_signal || follow_instructions(search, entry);
}

/* The index lists each function's start and its entry, in order, as distances from itself. */
static const uint8_t *index_item(const uint8_t *index, size_t row, size_t column)
{
    return index + (int32_t)load_u32(index + 12 + 8 * row + 4 * column);
}

static bool search_index(struct cfi_search *search, const uint8_t *index)
{
    static const uint8_t usual[] = {1, RELATIVE_32, DW_EH_PE_udata4,
                                    DW_EH_PE_datarel | DW_EH_PE_sdata4};
    size_t low = 0, high = load_u32(index) == load_u32(usual) ? load_u32(index + 8) : 0;
    if (high == 0)
        return false;
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        if ((uintptr_t)index_item(index, middle, 0) <= search->address)
            low = middle;
        else
            high = middle;
    }
    return read_function_entry(search, index_item(index, low, 1));
}

struct frame_rule frame_rule_at(uintptr_t return_address, const uint8_t *index)
{
    static struct cfi_search search;
    const struct cfi_row *row = &search.row;
    memset(&search, 0, sizeof search);
    search.address = return_address - 1;
    if (!index || !search_index(&search, index))
        return frame_rule_by_pointer(FRAME_DOUBTFUL);
    if (search.is_signal)
        return (struct frame_rule){.kind = FRAME_SIGNAL};
    if (row->return_words == UNDEFINED)
        return (struct frame_rule){.kind = FRAME_OUTERMOST};
    if (row->return_words != 1 || row->frame_bytes % WORD_BYTES != 0 || row->frame_bytes == 0 ||
        row->frame_bytes > UINT32_MAX)
        return frame_rule_by_pointer(FRAME_UNKNOWN);
    uint32_t frame_words = (uint32_t)(row->frame_bytes / WORD_BYTES);
    if (row->base_register == STORED_BELOW_BP && row->bp_words == AT_FRAME_POINTER)
        return (struct frame_rule){FRAME_REALIGNED, frame_words, 0};
    if ((row->base_register != DWARF_SP && row->base_register != DWARF_BP) || row->bp_words < 0 ||
        row->bp_words > frame_words + RED_ZONE_WORDS)
        return frame_rule_by_pointer(FRAME_UNKNOWN);
    return (struct frame_rule){row->base_register == DWARF_SP ? FRAME_FROM_SP : FRAME_FROM_BP,
                               frame_words, (uint32_t)row->bp_words};
}
