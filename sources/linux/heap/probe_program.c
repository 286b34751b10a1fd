#include "sources/linux/heap/probe_program.h"

#include "sources/linux/bpf.h"

#include <string.h>

/* BPF_TRACE_UPROBE_MULTI, which older headers lack. */
enum { UPROBE_LINK_TYPE = 48 };
enum { RESULT_PLACE_LIMIT = 4096, WAKE_WINDOW_BYTES = 16 * STACK_COPY_BYTES };
/* BPF's registers: a helper's result and arguments, then those that survive a call. */
enum { RESULT, FIRST, SECOND, THIRD, FOURTH, CONTEXT = 6, RECORD, COUNTS, STACK_COPIED };

/* The words of x86-64's struct pt_regs, which is the program's context. */
static const uint8_t context_words[PROBE_REGISTER_COUNT] = {
    [PROBE_R15] = 0, [PROBE_R14] = 1, [PROBE_R13] = 2, [PROBE_R12] = 3, [PROBE_BP] = 4,
    [PROBE_BX] = 5,  [PROBE_AX] = 10, [PROBE_CX] = 11, [PROBE_DX] = 12, [PROBE_SI] = 13,
    [PROBE_DI] = 14, [PROBE_IP] = 16, [PROBE_SP] = 19};

struct program {
    ARRAY(struct bpf_insn) code;
    const int *maps;
};

int probe_program_open_map(enum probe_map map)
{
    static const struct bpf_map_shape shapes[PROBE_MAP_COUNT] = {
        [MAP_OF_HITS] = {BPF_MAP_TYPE_RINGBUF, 0, 0, PROBE_RING_BYTES, 0},
        [MAP_OF_COUNTS] = {BPF_MAP_TYPE_ARRAY, 4, sizeof(struct probe_counts), 1, 0},
        [MAP_OF_RESULT_PLACES] = {BPF_MAP_TYPE_LRU_HASH, 8, 8, RESULT_PLACE_LIMIT, 0},
    };
    return bpf_map_open(shapes[map]);
}

int probe_program_read_counts(const int maps[PROBE_MAP_COUNT], struct probe_counts *counts)
{
    memset(counts, 0, sizeof *counts);
    return bpf_map_copy(BPF_MAP_LOOKUP_ELEM, maps[MAP_OF_COUNTS], counts);
}

static void emit(struct program *program, int operation, unsigned to, unsigned from, int offset,
                 int32_t constant)
{
    *ARRAY_PUSH(&program->code) =
        (struct bpf_insn){(uint8_t)operation, to & 15, from & 15, (int16_t)offset, constant};
}

static void compute(struct program *program, int operation, unsigned to, int32_t constant)
{
    emit(program, BPF_ALU64 | operation, to, 0, 0, constant);
}

static void point(struct program *program, unsigned to, unsigned base, int32_t offset_bytes)
{
    emit(program, BPF_ALU64 | BPF_MOV | BPF_X, to, base, 0, 0);
    if (offset_bytes != 0)
        compute(program, BPF_ADD, to, offset_bytes);
}

static void load(struct program *program, unsigned to, unsigned base, int word)
{
    emit(program, BPF_LDX | BPF_MEM | BPF_DW, to, base, 8 * word, 0);
}

static void store(struct program *program, unsigned base, int word, unsigned from)
{
    emit(program, BPF_STX | BPF_MEM | BPF_DW, base, from, 8 * word, 0);
}

static void record_constant(struct program *program, enum hit_word word, int32_t constant)
{
    emit(program, BPF_ST | BPF_MEM | BPF_DW, RECORD, 0, 8 * (int)word, constant);
}

static void name_map(struct program *program, unsigned to, enum probe_map map, unsigned as)
{
    emit(program, BPF_LD | BPF_DW, to, as, 0, program->maps[map]);
    emit(program, 0, 0, 0, 0, 0);
}

static void call(struct program *program, enum bpf_func_id helper)
{
    emit(program, BPF_JMP | BPF_CALL, 0, 0, 0, (int32_t)helper);
}

/* Jumps forward to where `land` is later given its result. */
static size_t skip_if(struct program *program, int comparison, unsigned tested, int32_t constant)
{
    emit(program, BPF_JMP | comparison, tested, 0, 0, constant);
    return program->code.count;
}

static void land(struct program *program, size_t skip)
{
    program->code.items[skip - 1].off = (int16_t)(program->code.count - skip);
}

static void count(struct program *program, size_t offset_bytes)
{
    compute(program, BPF_MOV, FIRST, 1);
    emit(program, BPF_STX | BPF_XADD | BPF_DW, COUNTS, FIRST, (int)offset_bytes, 0);
}

/* Zero keeps the hit from perf as well. */
static void finish(struct program *program)
{
    compute(program, BPF_MOV, RESULT, 0);
    emit(program, BPF_JMP | BPF_EXIT, 0, 0, 0, 0);
}

/* From the address in THIRD. What cannot be read comes as zeros. */
static void record_memory(struct program *program, int32_t offset_bytes, int32_t size_bytes)
{
    point(program, FIRST, RECORD, offset_bytes);
    compute(program, BPF_MOV, SECOND, size_bytes);
    call(program, BPF_FUNC_probe_read_user);
}

static void reserve_record(struct program *program, int32_t size_bytes)
{
    name_map(program, FIRST, MAP_OF_HITS, BPF_PSEUDO_MAP_FD);
    compute(program, BPF_MOV, SECOND, size_bytes);
    compute(program, BPF_MOV, THIRD, 0);
    call(program, BPF_FUNC_ringbuf_reserve);
    size_t has_room = skip_if(program, BPF_JNE, RESULT, 0);
    count(program, offsetof(struct probe_counts, lost));
    finish(program);
    land(program, has_room);
    point(program, RECORD, RESULT, 0);
}

static void record_words(struct program *program, unsigned probe, enum probe_role role)
{
    call(program, BPF_FUNC_ktime_get_ns);
    store(program, RECORD, HIT_TIME, RESULT);
    call(program, BPF_FUNC_get_current_pid_tgid);
    store(program, RECORD, HIT_THREAD, RESULT);
    record_constant(program, HIT_PROBE, (int32_t)probe);
    record_constant(program, HIT_ROLE, (int32_t)role);
    record_constant(program, HIT_STORED, 0);
    for (int i = 0; i < PROBE_REGISTER_COUNT; i++) {
        load(program, FIRST, CONTEXT, context_words[i]);
        store(program, RECORD, HIT_REGISTERS + i, FIRST);
    }
    load(program, THIRD, CONTEXT, context_words[PROBE_SP]);
    record_memory(program, 8 * HIT_RETURN_ADDRESS, 8);
}

/* In pieces, since a read that runs past the stack's end gives nothing at all. */
static void record_stack(struct program *program)
{
    load(program, STACK_COPIED, CONTEXT, context_words[PROBE_SP]);
    compute(program, BPF_AND, STACK_COPIED, -STACK_PIECE_BYTES);
    for (int32_t done_bytes = 0; done_bytes < STACK_COPY_BYTES; done_bytes += STACK_PIECE_BYTES) {
        point(program, THIRD, STACK_COPIED, done_bytes);
        record_memory(program, 8 * HIT_WORD_COUNT + done_bytes, STACK_PIECE_BYTES);
    }
}

/* Where posix_memalign is to put its block is kept by the stack pointer, from entry to exit. */
static void name_result_place(struct program *program)
{
    load(program, FIRST, CONTEXT, context_words[PROBE_SP]);
    store(program, BPF_REG_10, -1, FIRST);
    name_map(program, FIRST, MAP_OF_RESULT_PLACES, BPF_PSEUDO_MAP_FD);
    point(program, SECOND, BPF_REG_10, -8);
}

static void keep_result_place(struct program *program)
{
    load(program, FIRST, CONTEXT, context_words[PROBE_DI]);
    store(program, BPF_REG_10, -2, FIRST);
    name_result_place(program);
    point(program, THIRD, BPF_REG_10, -16);
    compute(program, BPF_MOV, FOURTH, BPF_ANY);
    call(program, BPF_FUNC_map_update_elem);
}

static void record_stored_result(struct program *program)
{
    name_result_place(program);
    call(program, BPF_FUNC_map_lookup_elem);
    size_t is_unknown = skip_if(program, BPF_JEQ, RESULT, 0);
    load(program, THIRD, RESULT, 0);
    record_memory(program, 8 * HIT_STORED, 8);
    land(program, is_unknown);
}

/* A wake costs the process an interrupt, so only the few hits that pass the mark send one. */
static void submit_record(struct program *program)
{
    name_map(program, FIRST, MAP_OF_HITS, BPF_PSEUDO_MAP_FD);
    compute(program, BPF_MOV, SECOND, BPF_RB_AVAIL_DATA);
    call(program, BPF_FUNC_ringbuf_query);
    compute(program, BPF_SUB, RESULT, PROBE_WAKE_BYTES);
    compute(program, BPF_MOV, SECOND, BPF_RB_NO_WAKEUP);
    size_t is_off_the_mark = skip_if(program, BPF_JGT, RESULT, WAKE_WINDOW_BYTES);
    compute(program, BPF_MOV, SECOND, BPF_RB_FORCE_WAKEUP);
    land(program, is_off_the_mark);
    point(program, FIRST, RECORD, 0);
    call(program, BPF_FUNC_ringbuf_submit);
}

static int load_program(struct program *program, bool is_for_link)
{
    finish(program);
    int file = bpf_program_load((struct bpf_source){"waketop_heap", BPF_PROG_TYPE_KPROBE,
                                                    is_for_link ? UPROBE_LINK_TYPE : 0,
                                                    program->code.items, program->code.count});
    ARRAY_FREE(&program->code);
    return file;
}

int probe_program_load(const int maps[PROBE_MAP_COUNT], unsigned probe, enum probe_role role,
                       bool is_for_link)
{
    struct program program = {.maps = maps};
    point(&program, CONTEXT, FIRST, 0);
    name_map(&program, COUNTS, MAP_OF_COUNTS, BPF_PSEUDO_MAP_VALUE);
    count(&program, offsetof(struct probe_counts, hits) + probe * sizeof(uint64_t));
    reserve_record(&program, 8 * HIT_WORD_COUNT + (role_has_result(role) ? STACK_COPY_BYTES : 0));
    record_words(&program, probe, role);
    if (role_has_result(role))
        record_stack(&program);
    if (role == ROLE_POSIX_MEMALIGN)
        keep_result_place(&program);
    if (role == ROLE_STORING_EXIT)
        record_stored_result(&program);
    submit_record(&program);
    return load_program(&program, is_for_link);
}

int probe_program_load_idle(void)
{
    return load_program(&(struct program){0}, true);
}

int probe_program_link(int program, const char *path, uint64_t offset, uint32_t pid)
{
    struct {
        uint32_t program, target, type, flags;
        uint64_t path, offsets, counter_offsets, cookies;
        uint32_t count, probe_flags, pid, padding;
    } attributes = {.program = (uint32_t)program,
                    .type = UPROBE_LINK_TYPE,
                    .path = (uintptr_t)path,
                    .offsets = (uintptr_t)&offset,
                    .count = 1,
                    .pid = pid};
    return bpf_call(BPF_LINK_CREATE, &attributes, sizeof attributes);
}
