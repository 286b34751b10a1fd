/* Conditions as people type them. Errors name the fault and give an example. The results point to
 * the text. */
#pragma once

#include "decode/support/fault.h"
#include "views/model/triggers.h"
#include "views/reports/comparison.h"

/* "wakes>2000/s", "busy>50ms", "growth>1MiB/s", "dpc>1ms", "silent>2s", "watts>15" or "signal". */
bool condition_parse_trigger(const char *text, struct trigger *trigger, struct fault *fault);
/* "wakes>+10%", "wakes>+100/s", "busy>+5%", "growth>+100KiB/s", "dpc>+1ms" or "watts>+0.5W". */
bool condition_parse_threshold(const char *text, struct threshold *threshold, struct fault *fault);
