/* The values of the options for Intel PT. Errors name the fault and give an example. */
#pragma once

#include "decode/support/fault.h"
#include "sources/pt/settings.h"

typedef bool trace_option_parser(const char *text, struct trace_settings *settings,
                                 struct fault *fault);

/* Each may keep pointers into the text. */
trace_option_parser parse_step_count, parse_ring_size, parse_trace_mode, parse_trace_filter,
    parse_trace_triggers, parse_image, parse_cpu_model;
