/* Power in words, the same on screens, in reports and in exports. */
#pragma once

#include "views/model/power/power.h"
#include "views/text/format.h"

/* The system's name for it, which is text from outside. One that others share is told apart, as in
 * "dram (package 1)". */
struct word power_words_zone(const struct fact_table *facts, unsigned id);
/* What the machine's watts are of, such as "the processor's package" or "the whole platform". */
struct word power_words_basis(struct model *model);
/* Such as "21.0 J" or "4.32 kJ". */
struct word power_words_joules(double joules);
/* Such as "6 h 20 min". */
struct word power_words_time_left(int64_t left_ns);
/* Such as "discharging, 81%, 6 h 20 min left". */
struct word power_words_battery(const struct power_battery *battery);
/* What follows "Suspended for": "20 min", or "20 min (98% in hardware sleep)". */
struct word power_words_suspended(struct model *model, struct span span);

/* Appends the finding of views/model/power/finding.h, if there is one. Its first sentence has the
 * facts, and fits in 80 columns. */
bool power_words_finding(struct model *model, const struct figures *figures, char *out,
                         size_t size);
