/* The values of the options for Intel PT. Errors name the fault and give an example. */
#pragma once

#include "decode/support/fault.h"
#include "sources/pt/settings.h"

typedef bool pt_option_parser(const char *text, struct pt_settings *settings, struct fault *fault);

/* Each may keep pointers into the text. */
pt_option_parser options_parse_step_count, options_parse_ring_size, options_parse_pt_mode,
    options_parse_pt_filter, options_parse_pt_triggers, options_parse_image,
    options_parse_cpu_model;
