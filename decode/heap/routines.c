#include "decode/heap/routines.h"

#include <Zydis/Zydis.h>

/* Version 1, with the encodings that every linker uses: see the LSB, "Exception Frames". */
#define USUAL_INDEX_HEADER UINT32_C(0x3b031b01)

enum { REACHED_LIMIT = 64, PROLOGUE_LIMIT = 8, ROUTINE_LIMIT_BYTES = 1 << 20 };

struct operation {
    ZydisDecodedInstruction decoded;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    uint64_t address, next;
};

static struct reader bytes_from(struct code_part part, uint64_t address)
{
    read_skip(&part.bytes, address - part.address);
    return part.bytes;
}

static uint64_t read_relative(struct reader *reader, uint64_t base)
{
    return base + (uint64_t)(int32_t)read_u32(reader);
}

void routines_add_unwound(struct routines *routines, struct code_part index,
                          struct code_part frames)
{
    if (read_u32(&index.bytes) != USUAL_INDEX_HEADER)
        return;
    read_skip(&index.bytes, 4);
    for (uint32_t left = read_u32(&index.bytes); left > 0 && !index.bytes.overrun; left--) {
        uint64_t address = read_relative(&index.bytes, index.address);
        uint64_t range_at = read_relative(&index.bytes, index.address) + 8;
        struct reader range = bytes_from(frames, range_at);
        bool agrees = read_relative(&range, range_at) == address;
        uint32_t size_bytes = read_u32(&range);
        if (agrees && !range.overrun)
            *ARRAY_PUSH(&routines->extents) = (struct routine){(int64_t)address, size_bytes};
    }
}

void routines_add_passer(struct routines *routines, uint64_t address)
{
    *ARRAY_PUSH(&routines->passers) = address;
}

static int compare_extents(const void *first, const void *second)
{
    const struct routine *a = first, *b = second;
    return a->address != b->address ? ORDER(a->address, b->address)
                                    : ORDER(a->size_bytes, b->size_bytes);
}

void routines_sort(struct routines *routines)
{
    ARRAY_SORT(&routines->extents, compare_extents);
}

void routines_free(struct routines *routines)
{
    ARRAY_FREE(&routines->parts);
    ARRAY_FREE(&routines->extents);
    ARRAY_FREE(&routines->slots);
    ARRAY_FREE(&routines->passers);
}

bool routine_is_passer(const struct routines *routines, uint64_t address)
{
    ARRAY_EACH (passer, &routines->passers)
        if (*passer == address)
            return true;
    return false;
}

static const struct routine *routine_around(const struct routines *routines, uint64_t address)
{
    size_t after =
        address < INT64_MAX ? ARRAY_POSITION(&routines->extents, (int64_t)address + 1) : 0;
    const struct routine *routine = after > 0 ? &routines->extents.items[after - 1] : NULL;
    return routine && routine->size_bytes <= ROUTINE_LIMIT_BYTES &&
                   address - (uint64_t)routine->address < routine->size_bytes
               ? routine
               : NULL;
}

static bool decode_at(const struct routines *routines, uint64_t address, struct operation *out)
{
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    ARRAY_EACH (part, &routines->parts) {
        struct reader bytes = bytes_from(*part, address);
        if (bytes.left > 0 && ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, bytes.next, bytes.left,
                                                                  &out->decoded, out->operands))) {
            out->address = address;
            out->next = address + out->decoded.length;
            return true;
        }
    }
    return false;
}

static bool is_jump(const struct operation *operation)
{
    return operation->decoded.meta.category == ZYDIS_CATEGORY_COND_BR ||
           operation->decoded.meta.category == ZYDIS_CATEGORY_UNCOND_BR;
}

static bool jumps_by_slot(const struct operation *operation)
{
    return is_jump(operation) && operation->operands[0].type == ZYDIS_OPERAND_TYPE_MEMORY &&
           operation->operands[0].mem.base == ZYDIS_REGISTER_RIP;
}

/* Zero for what is no jump, or leads to another file, or is worked out as the program runs. */
static uint64_t next_stop(const struct routines *routines, const struct operation *jump)
{
    ZyanU64 address;
    if (!is_jump(jump) || !ZYAN_SUCCESS(ZydisCalcAbsoluteAddress(&jump->decoded, jump->operands,
                                                                 jump->address, &address)))
        return 0;
    if (jump->operands[0].type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
        return address;
    ARRAY_EACH (slot, &routines->slots)
        if (slot->address == address)
            return slot->target;
    return 0;
}

/* The same, but past a stub of the procedure linkage table. */
static uint64_t destination(const struct routines *routines, const struct operation *jump)
{
    uint64_t address = next_stop(routines, jump);
    struct operation stub;
    bool is_code = address && decode_at(routines, address, &stub);
    if (is_code && stub.decoded.mnemonic == ZYDIS_MNEMONIC_ENDBR64)
        is_code = decode_at(routines, stub.next, &stub);
    return is_code && jumps_by_slot(&stub) ? next_stop(routines, &stub) : address;
}

static bool writes_only_scratch(const struct operation *operation)
{
    for (size_t i = 0; i < operation->decoded.operand_count; i++) {
        const ZydisDecodedOperand *operand = &operation->operands[i];
        if (!(operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
            continue;
        if (operand->type != ZYDIS_OPERAND_TYPE_REGISTER)
            return false;
        ZydisRegister whole =
            ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, operand->reg.value);
        if (operand->reg.value != ZYDIS_REGISTER_RFLAGS && whole != ZYDIS_REGISTER_RAX &&
            (whole < ZYDIS_REGISTER_R8 || whole > ZYDIS_REGISTER_R11))
            return false;
    }
    return true;
}

/* The kernel emulates these. It single-steps the rest, which is several times more expensive. */
static bool is_emulated(const struct operation *operation)
{
    ZydisOperandType type = operation->operands[0].type;
    return is_jump(operation) ? type == ZYDIS_OPERAND_TYPE_IMMEDIATE
                              : operation->decoded.mnemonic == ZYDIS_MNEMONIC_PUSH &&
                                    type == ZYDIS_OPERAND_TYPE_REGISTER;
}

/* Whether the function may reach `site` other than from its start. */
static bool is_rejoined(const struct routines *routines, uint64_t address, uint64_t site)
{
    const struct routine *routine = routine_around(routines, address);
    struct operation operation = {.next = address};
    while (routine && operation.next - (uint64_t)routine->address < routine->size_bytes) {
        if (!decode_at(routines, operation.next, &operation))
            return true;
        uint64_t target = next_stop(routines, &operation);
        if (target > address && target <= site)
            return true;
    }
    return !routine || site >= operation.next;
}

uint64_t routine_entry_site(const struct routines *routines, uint64_t address)
{
    struct operation operation = {.next = address};
    for (int i = 0; i < PROLOGUE_LIMIT && decode_at(routines, operation.next, &operation); i++) {
        if (is_emulated(&operation))
            return is_rejoined(routines, address, operation.address) ? address : operation.address;
        if (!writes_only_scratch(&operation))
            break;
    }
    return address;
}

uint64_t routine_forwards_to(const struct routines *routines, uint64_t address)
{
    struct operation operation = {.next = address};
    for (int i = 0; i < PROLOGUE_LIMIT && decode_at(routines, operation.next, &operation); i++) {
        if (operation.decoded.mnemonic == ZYDIS_MNEMONIC_JMP)
            return destination(routines, &operation);
        if (operation.decoded.meta.branch_type != ZYDIS_BRANCH_TYPE_NONE)
            break;
    }
    return 0;
}

struct reach {
    const struct routine *routines[REACHED_LIMIT];
    size_t count;
};

static void add_reached(struct reach *reach, const struct routine *routine)
{
    for (size_t i = 0; i < reach->count; i++)
        if (reach->routines[i] == routine)
            return;
    if (routine && reach->count < REACHED_LIMIT)
        reach->routines[reach->count++] = routine;
}

/* From end to end rather than along its branches, which misses no case of a switch or a catch. */
static bool sweep(const struct routines *routines, const struct routine *routine,
                  struct reach *reach, exit_list *exits)
{
    struct operation operation = {.next = (uint64_t)routine->address};
    uint64_t end = operation.next + routine->size_bytes;
    while (operation.next < end && decode_at(routines, operation.next, &operation)) {
        uint64_t target = destination(routines, &operation);
        bool is_passing = target && routine_is_passer(routines, target);
        if (target && !is_passing)
            add_reached(reach, routine_around(routines, target));
        if (operation.decoded.mnemonic == (is_passing ? ZYDIS_MNEMONIC_JMP : ZYDIS_MNEMONIC_RET))
            *ARRAY_PUSH(exits) = (struct routine_exit){operation.address, is_passing};
    }
    return operation.next == end;
}

void routine_find_exits(const struct routines *routines, uint64_t address, exit_list *exits)
{
    struct reach reach = {0};
    add_reached(&reach, routine_around(routines, address));
    for (size_t i = 0; i < reach.count; i++) {
        size_t exit_count = exits->count, reached_count = reach.count;
        if (!sweep(routines, reach.routines[i], &reach, exits)) {
            exits->count = exit_count;
            reach.count = reached_count;
        }
    }
}
