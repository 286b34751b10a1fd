#include "sources/pt/cpu.h"

enum { LEAF_MODEL = 1, LEAF_PT = 0x14, LEAF_CLOCKS = 0x15, LEAF_SPEEDS = 0x16 };
enum { USUAL_MTC_PERIOD = 3, MTC_PERIOD_COUNT = 16 };

struct cpu_leaf {
    uint32_t eax, ebx, ecx, edx;
};

static struct cpu_leaf read_cpuid(uint32_t leaf, uint32_t part)
{
    struct cpu_leaf out = {0};
#if defined(__x86_64__) || defined(__i386__)
    if (leaf == 0 || leaf <= read_cpuid(0, 0).eax)
        __asm__("cpuid"
                : "=a"(out.eax), "=b"(out.ebx), "=c"(out.ecx), "=d"(out.edx)
                : "a"(leaf), "c"(part));
#else
    (void)leaf;
    (void)part;
#endif
    return out;
}

void pt_describe_this_cpu(struct pt_snapshot_header *header)
{
    uint32_t signature = read_cpuid(LEAF_MODEL, 0).eax, family = signature >> 8 & 0xf;
    header->model =
        (struct cpu_model){family == 0xf ? family + (signature >> 20 & 0xff) : family,
                           (signature >> 4 & 0xf) | (signature >> 12 & 0xf0), signature & 0xf};
    struct cpu_leaf clocks = read_cpuid(LEAF_CLOCKS, 0);
    uint64_t base_mhz = read_cpuid(LEAF_SPEEDS, 0).eax & 0xffff;
    header->tsc_per_ctc_denominator = clocks.eax;
    header->tsc_per_ctc_numerator = clocks.ebx;
    header->nominal_ratio = (uint32_t)(base_mhz / 100);
    header->tsc_hz = clocks.eax && clocks.ecx ? (uint64_t)clocks.ecx * clocks.ebx / clocks.eax
                                              : base_mhz * 1000 * 1000;
}

uint32_t pt_this_cpu_mtc_periods(void)
{
    enum { HAS_MTC = 1 << 3 };
    return read_cpuid(LEAF_PT, 0).ebx & HAS_MTC ? read_cpuid(LEAF_PT, 1).eax >> 16 : 0;
}

int pt_choose_mtc_period(uint32_t supported)
{
    int best = -1;
    for (int period = 0; period < MTC_PERIOD_COUNT; period++)
        if (supported >> period & 1 &&
            (best < 0 || abs(period - USUAL_MTC_PERIOD) < abs(best - USUAL_MTC_PERIOD)))
            best = period;
    return best;
}
