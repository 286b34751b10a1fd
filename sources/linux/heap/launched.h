/* Tracing a COMMAND, and all that it starts, through the preloaded library. */
#pragma once

#include "sources/heap/tracing.h"
#include "sources/launch.h"

struct launched;

/* Gives the launch its environment. Whatever stands in the way is told once it has a pid. */
struct launched *launched_open(struct tracing *tracing, struct launch *launch);
void launched_follow(struct launched *self, uint32_t pid);
bool launched_traces(const struct launched *self, uint32_t pid);
/* Takes a reading of every process at a refresh, and otherwise only passes on what was found. */
void launched_poll(struct launched *self, struct batch *out);
void launched_close(struct launched *self);
