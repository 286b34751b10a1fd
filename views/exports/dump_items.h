/* A dump's facts are stored by number; these are the members that say what they mean. */
#pragma once

#include "decode/fact.h"

void dump_items_put_names(struct bytes *out, const struct event *fact);
