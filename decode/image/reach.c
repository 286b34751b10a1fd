#include "decode/image/reach.h"

#include <Zydis/Zydis.h>

enum { REACH_LIMIT_BYTES = 16 * 1024, PUSH_EBP = 0x55, FUNCTION_ALIGNMENT_BYTES = 16 };

struct code_walk {
    ZydisDecoder decoder;
    uint8_t code[REACH_LIMIT_BYTES];
    bool is_target[REACH_LIMIT_BYTES];
    size_t size;
};

/* Besides int3 and nop, 32-bit code is padded with instructions that set a register to itself. */
static bool is_padding(const ZydisDecodedInstruction *instruction)
{
    enum { ONLY_REGISTERS = 3, HAS_SIB = 4 };
    unsigned reg = instruction->raw.modrm.reg, other = instruction->raw.modrm.rm;
    if (instruction->mnemonic == ZYDIS_MNEMONIC_NOP || instruction->mnemonic == ZYDIS_MNEMONIC_INT3)
        return true;
    if (instruction->machine_mode == ZYDIS_MACHINE_MODE_LONG_64)
        return false;
    if (instruction->mnemonic == ZYDIS_MNEMONIC_MOV)
        return (instruction->opcode == 0x89 || instruction->opcode == 0x8b) &&
               instruction->raw.modrm.mod == ONLY_REGISTERS && reg == other;
    if (other == HAS_SIB && instruction->raw.sib.index == HAS_SIB) /* which is no index */
        other = instruction->raw.sib.base;
    return instruction->mnemonic == ZYDIS_MNEMONIC_LEA && reg == other &&
           instruction->raw.disp.value == 0;
}

static bool runs_on(const ZydisDecodedInstruction *instruction)
{
    switch (instruction->mnemonic) {
    case ZYDIS_MNEMONIC_HLT:
    case ZYDIS_MNEMONIC_INT3:
    case ZYDIS_MNEMONIC_JMP:
    case ZYDIS_MNEMONIC_UD2: return false;
    case ZYDIS_MNEMONIC_INT: return instruction->raw.imm[0].value.u != 0x29; /* __fastfail */
    default: return instruction->meta.category != ZYDIS_CATEGORY_RET;
    }
}

/* A call that never returns may be the last of its function, and the next then follows it. */
static bool may_end_function(const struct code_walk *walk, uint64_t entry, size_t at,
                             const ZydisDecodedInstruction *next)
{
    return is_padding(next) || walk->code[at] == PUSH_EBP ||
           (entry + at) % FUNCTION_ALIGNMENT_BYTES == 0;
}

static size_t follow(struct code_walk *walk, uint64_t entry)
{
    ZydisDecodedInstruction next;
    size_t reach = 0;
    bool is_reached = true, follows_call = false;
    for (size_t at = 0; at < walk->size; at += next.length) {
        if (!ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&walk->decoder, NULL, walk->code + at,
                                                        walk->size - at, &next)))
            break;
        if (follows_call && may_end_function(walk, entry, at, &next))
            is_reached = false;
        is_reached |= walk->is_target[at];
        if (!is_reached && !is_padding(&next))
            break;
        follows_call = next.meta.category == ZYDIS_CATEGORY_CALL;
        if (!is_reached)
            continue;
        reach = at + next.length;
        uint64_t target = reach + next.raw.imm[0].value.u;
        if (next.meta.category == ZYDIS_CATEGORY_COND_BR && target < walk->size)
            walk->is_target[target] = true;
        if (follows_call && next.raw.imm[0].is_relative && target >= reach && target < walk->size)
            walk->size = (size_t)target; /* what is called is another function */
        is_reached = runs_on(&next);
    }
    return reach;
}

uint64_t reach_from_entry(const struct image *image, uint64_t entry, uint64_t room)
{
    struct code_walk walk = {0};
    if (image->is_64_bit)
        ZydisDecoderInit(&walk.decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    else
        ZydisDecoderInit(&walk.decoder, ZYDIS_MACHINE_MODE_LEGACY_32, ZYDIS_STACK_WIDTH_32);
    walk.size = image_read(image, image->preferred_base, entry, walk.code,
                           (size_t)MIN(room, sizeof walk.code));
    return follow(&walk, entry);
}
