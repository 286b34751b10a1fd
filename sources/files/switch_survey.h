/* Judges from a trace's context switches, before they are used, how far they can be trusted. */
#pragma once

#include "decode/etw/record.h"
#include "decode/support/array.h"
#include "decode/support/id_map.h"

/* A zeroed one is valid. */
struct switch_survey {
    uint64_t switches;
    uint64_t breaks; /* a thread left a CPU that it was not seen to get, and no loss explains it */
    ARRAY(uint64_t) running_tids; /* by CPU id: plus one, or zero when not known */
    /* A filter keeps a switch for the sake of one of its two threads, and never for the idle
     * thread's. So each that takes turns with the idle thread has all its switches. */
    struct id_map kept_tids;
};

/* Takes each CPU's switches in their own order. */
void switch_survey_count(struct switch_survey *survey, unsigned cpu, uint32_t old_tid,
                         uint32_t new_tid);
/* The same for ETW's records, stepping over those that are no switch. */
void switch_survey_add(struct switch_survey *survey, const struct etw_record *record);
/* Records may be missing before the CPU's next. */
void switch_survey_skip(struct switch_survey *survey, unsigned cpu);
/* Whether the breaks are too many for lost events: most threads were left out. */
bool switch_survey_finds_filter(const struct switch_survey *survey);
void switch_survey_free(struct switch_survey *survey);
