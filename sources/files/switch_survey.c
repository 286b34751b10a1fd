#include "sources/files/switch_survey.h"

#include "decode/etw/decoder.h"
#include "decode/etw/switches.h"

/* A loss breaks the chain once for a whole run of switches. A real filtered trace has a break for
 * every five. */
enum {
    LEAST_BREAKS_OF_A_FILTER = 8,
    MOST_SWITCHES_PER_BREAK = 100,
    KEPT_THREAD_LIMIT = 512 * 1024
};

static uint64_t *running_tid_of(struct switch_survey *survey, unsigned cpu)
{
    while (survey->running_tids.count <= cpu)
        *ARRAY_PUSH(&survey->running_tids) = 0;
    return &survey->running_tids.items[cpu];
}

void switch_survey_count(struct switch_survey *survey, unsigned cpu, uint32_t old_tid,
                         uint32_t new_tid)
{
    uint64_t *running = running_tid_of(survey, cpu);
    survey->switches++;
    survey->breaks += *running && *running - 1 != old_tid;
    *running = (uint64_t)new_tid + 1;
    if ((old_tid == 0) != (new_tid == 0) && survey->kept_tids.count < KEPT_THREAD_LIMIT)
        id_map_put(&survey->kept_tids, old_tid | new_tid, 1);
}

void switch_survey_add(struct switch_survey *survey, const struct etw_record *record)
{
    uint32_t old_tid, new_tid;
    if (etw_read_switch(record, &old_tid, &new_tid))
        switch_survey_count(survey, record->cpu, old_tid, new_tid);
}

void switch_survey_skip(struct switch_survey *survey, unsigned cpu)
{
    *running_tid_of(survey, cpu) = 0;
}

bool switch_survey_finds_filter(const struct switch_survey *survey)
{
    return survey->breaks >= LEAST_BREAKS_OF_A_FILTER &&
           survey->breaks * MOST_SWITCHES_PER_BREAK >= survey->switches;
}

void switch_survey_free(struct switch_survey *survey)
{
    ARRAY_FREE(&survey->running_tids);
    id_map_free(&survey->kept_tids);
}
