/* What each processor was doing, from its control block (KPRCB). */
#pragma once

#include "decode/dump/kernel.h"
#include "decode/support/bytes.h"

void dump_describe_processor(const struct kernel *kernel, unsigned cpu, struct bytes *facts);
/* Who holds whose IPI request. */
void dump_describe_mailboxes(const struct kernel *kernel, struct bytes *facts);
