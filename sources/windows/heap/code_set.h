/* The code of every process whose heap is, or lately was, followed. */
#pragma once

#include "decode/heap/etw_heaps.h"
#include "sources/windows/heap/process_code.h"

/* A zeroed one is empty and valid. It owns its members. */
struct code_set {
    ARRAY(struct process_code *) codes;
};

/* Keeps the record, if it tells of the code of one of the processes. */
void code_set_add_sighting(struct code_set *set, const struct etw_record *record);
/* Puts the sightings from before `until_ns` into the maps. */
void code_set_take_sightings(struct code_set *set, const struct etw_clock *clock, int64_t until_ns);
/* Takes the listings that are done. Returns the time from which stacks should wait for the others,
 * or INT64_MAX. They do not wait long. */
int64_t code_set_receive_listings(struct code_set *set, int64_t now_ns);
/* False if one is still under way after `limit_ms`. */
bool code_set_await_listings(struct code_set *set, DWORD limit_ms);
/* Call it after the last stacks of the heaps that are gone have been asked for. */
void code_set_close_unused(struct code_set *set, const struct etw_heaps *heaps);
/* Only once no listing is under way. */
void code_set_free(struct code_set *set);
