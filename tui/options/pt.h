/* The values of the options for Intel PT. Errors name the fault and give an example. */
#pragma once

#include "decode/support/fault.h"
#include "sources/pt/settings.h"

typedef bool pt_option_parser(const char *text, struct pt_settings *settings, struct fault *fault);

/* Each may keep pointers into the text. */
pt_option_parser parse_step_count, parse_ring_size, parse_pt_mode, parse_pt_filter,
    parse_pt_triggers, parse_image, parse_cpu_model;
