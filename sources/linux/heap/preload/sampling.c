#include "sources/linux/heap/preload/sampling.h"

#include <math.h>
#include <xmmintrin.h>

/* The program's rounding, traps and flags neither touch our arithmetic nor are touched by it. The
 * input passes through the barrier, so that nothing is worked out before it. */
static unsigned begin_arithmetic(uint64_t *input)
{
    unsigned control = _mm_getcsr(), plain = _MM_MASK_MASK | (control & _MM_EXCEPT_MASK);
    if (control != plain)
        _mm_setcsr(plain);
    __asm__ volatile("" : "+r"(*input) : : "memory");
    return control;
}

static void end_arithmetic(unsigned control, uint64_t result, uint64_t other_result)
{
    __asm__ volatile("" : : "r"(result), "r"(other_result) : "memory");
    if (_mm_getcsr() != control)
        _mm_setcsr(control);
}

/* -ln(random / 2^64) times the mean. Between 1 and 2, ln x is 2 artanh((x - 1) / (x + 1)). */
uint64_t sampling_gap(uint64_t random, uint64_t mean)
{
    unsigned control = begin_arithmetic(&random);
    int halvings = __builtin_clzll(random | 1);
    double x = (double)((random | 1) << halvings >> 11) * 0x1p-52, z = (x - 1) / (x + 1), sum = 0;
    for (int power = 13; power > 0; power -= 2)
        sum = sum * z * z + 1.0 / power;
    uint64_t gap = (uint64_t)(((halvings + 1) * M_LN2 - 2 * z * sum) * (double)mean) + 1;
    end_arithmetic(control, gap, 0);
    return gap;
}

/* The chance is 1 - e^(-bytes / mean). It is worked out for a small part of the block, and doubling
 * a block turns a chance p into p (2 - p). */
struct weight sampling_weigh(uint64_t bytes, uint64_t mean)
{
    enum { DOUBLINGS = 8, CERTAIN_MEANS = 32 };
    if (bytes >= CERTAIN_MEANS * mean)
        return (struct weight){bytes, WHOLE_BLOCK};
    unsigned control = begin_arithmetic(&bytes);
    double x = (double)bytes / (double)(mean << DOUBLINGS);
    double chance = x * (1 - x * 0.5 * (1 - x * (1.0 / 3)));
    for (int i = 0; i < DOUBLINGS; i++)
        chance *= 2 - chance;
    struct weight weight = {(uint64_t)((double)bytes / chance + 0.5),
                            (uint64_t)(WHOLE_BLOCK / chance + 0.5)};
    end_arithmetic(control, weight.bytes, weight.block_parts);
    return weight;
}
