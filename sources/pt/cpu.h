/* What this processor says of its PT clocks. */
#pragma once

#include "decode/pt/snapshot.h"

/* The model and the clock ratios, from CPUID. */
void pt_describe_this_cpu(struct pt_snapshot_header *header);
uint32_t pt_this_cpu_mtc_periods(void);
/* The MTC period nearest to perf's default among those in a mask; -1 when it has none. */
int pt_choose_mtc_period(uint32_t supported);
