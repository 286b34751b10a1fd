/* A dump's facts are stored by number; these are the members that say what they mean. */
#pragma once

#include "views/model/model.h"

void dump_items_put_names(struct bytes *out, const struct model *model, const struct event *fact,
                          const char *text);
/* False for an item of the whole dump, and for one that this version does not know. */
bool dump_items_is_of_one_cpu(unsigned item);
