/* How Windows hands over PT data: the options word, the driver's reply, and the ETW event.
 * Microsoft documents none of them; the layouts are those of winipt and of ipt.sys's symbols. */
#pragma once

#include "decode/pt/snapshot.h"

enum { IPT_SMALLEST_RING_BYTES = 4096, IPT_TRACE_VERSION = 1 };

struct ipt_options {
    unsigned pt_mode, time_mode, mtc_period, cycle_threshold;
    size_t ring_bytes; /* a power of two */
    unsigned session_mode;
    bool traces_children;
    unsigned code_mode;
};

struct ipt_options ipt_options_split(uint64_t word);
uint64_t ipt_options_join(struct ipt_options options);

enum ipt_reply { IPT_REPLY_READ, IPT_REPLY_LACKS_THREAD, IPT_REPLY_UNUSABLE };

/* Copies one thread's ring, unwrapped, out of a reply that holds those of all. */
enum ipt_reply ipt_read_reply(struct reader reply, uint32_t tid, struct pt_snapshot *snapshot);
