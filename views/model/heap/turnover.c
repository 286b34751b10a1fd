#include "views/model/heap/turnover.h"

#include <math.h>

/* Under this share of what the stacks gained, an amount decides nothing. */
enum { MINOR_DIVISOR = 8 };
/* Fewer frees or new blocks than this cannot make a steady climb. */
enum { FEW_BLOCKS = 3 };

/* What the judgement of one heap rests on. The counts go by the kind of stack. */
struct evidence {
    double older_frees[STACK_KIND_COUNT];
    double matched_blocks[STACK_KIND_COUNT]; /* that the stacks in doubt gained */
    double gained_bytes;                     /* by all stacks */
    double own_bytes;                        /* gained by the process; NaN when not known */
};

/* At the pace that it had in the part of the span in which it was read. */
static double change_over(const struct byte_series *series, struct span span)
{
    if (series->count == 0)
        return NAN;
    int64_t from_ns = MAX(span.from_ns, series->times_ns[0]);
    int64_t to_ns = MIN(span.to_ns, series->times_ns[series->count - 1]);
    if (from_ns >= to_ns)
        return NAN;
    return (trend_series_at(series, to_ns) - trend_series_at(series, from_ns)) *
           (double)span_length_ns(span) / (double)(to_ns - from_ns);
}

/* Blocks that are never touched show only in the address space. */
static double own_gain_bytes(const struct growth *growth, const struct process_growth *process,
                             struct span span)
{
    struct byte_series series;
    if (process->memory.sample_count == 0)
        return NAN;
    memory_series_of_program(growth->samples, heap_owner_of(process), &series);
    double resident_bytes = change_over(&series, span);
    memory_series_of_part(growth->samples, heap_owner_of(process), PART_DATA, &series);
    return fmax(resident_bytes, change_over(&series, span));
}

static double gain_bytes(const struct stack_growth *stack)
{
    return (double)MAX(stack->outstanding.change_bytes, 0);
}

/* Enough was freed to make room for half of its blocks, or the process has next to nothing more. */
static bool is_in_doubt(const struct evidence *evidence, const struct stack_growth *stack)
{
    double frees = evidence->older_frees[stack->kind];
    if (gain_bytes(stack) == 0 || stack->gained_blocks == 0)
        return false;
    return 2 * frees >= stack->gained_blocks ||
           (frees >= FEW_BLOCKS && evidence->own_bytes < evidence->gained_bytes / MINOR_DIVISOR);
}

/* Whether the frees come out even only with its blocks. The process may then grow by as much, and
 * yet for another cause. */
static bool is_paired(const struct evidence *evidence, const struct stack_growth *stack)
{
    double odd_blocks = evidence->matched_blocks[stack->kind] - evidence->older_frees[stack->kind];
    return stack->gained_blocks >= FEW_BLOCKS && 2 * fabs(odd_blocks) < stack->gained_blocks;
}

static bool is_borne_out(double bytes, double unexplained_bytes)
{
    return bytes * 3 / 4 <= unexplained_bytes;
}

static bool may_be_cleared(const struct evidence *evidence, const struct stack_growth *stack,
                           double unexplained_bytes)
{
    return is_in_doubt(evidence, stack) && !is_paired(evidence, stack) &&
           is_borne_out(gain_bytes(stack), unexplained_bytes);
}

static void call_turnover(struct trend *trend)
{
    trend->shape = SHAPE_TURNOVER;
    trend->lasting_bytes_per_s = 0;
}

void turnover_judge(const struct growth *growth, struct process_growth *process, struct span span)
{
    struct heap_growth *heap = &process->heap;
    struct evidence evidence = {.own_bytes = own_gain_bytes(growth, process, span)};
    for (size_t kind = 0; kind < STACK_KIND_COUNT; kind++)
        evidence.older_frees[kind] = (double)heap->older_frees[kind];
    ARRAY_EACH (stack, &heap->stacks)
        evidence.gained_bytes += gain_bytes(stack);

    double doubted_bytes = 0, cleared_bytes = 0;
    ARRAY_EACH (stack, &heap->stacks) {
        if (is_in_doubt(&evidence, stack)) {
            evidence.matched_blocks[stack->kind] += stack->gained_blocks;
            doubted_bytes += gain_bytes(stack);
        }
    }
    /* What the process gained beyond the other stacks clears those that it has room for. If it has
     * room for each but not for all, nothing says which of them leaks. */
    double unexplained_bytes = evidence.own_bytes - (evidence.gained_bytes - doubted_bytes);
    ARRAY_EACH (stack, &heap->stacks)
        cleared_bytes +=
            may_be_cleared(&evidence, stack, unexplained_bytes) ? gain_bytes(stack) : 0;
    bool clears = is_borne_out(cleared_bytes, unexplained_bytes);
    doubted_bytes -= clears ? cleared_bytes : 0;

    heap->has_turnover = doubted_bytes > evidence.gained_bytes / MINOR_DIVISOR;
    if (!heap->has_turnover)
        return;
    ARRAY_EACH (stack, &heap->stacks)
        if (is_in_doubt(&evidence, stack) &&
            !(clears && may_be_cleared(&evidence, stack, unexplained_bytes)))
            call_turnover(&stack->outstanding);
    if (doubted_bytes > evidence.gained_bytes / 2)
        call_turnover(&heap->outstanding);
}
