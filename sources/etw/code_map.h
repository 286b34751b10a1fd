/* Where the code of one Windows process, or of the kernel, lay at each time of a capture.
 *
 * It pieces each module's identity together from its sightings, and hands modules and .NET methods
 * to the symbol service. Code that lies where other code lay gets a tag, so pass every address
 * through code_map_tag before storing it or asking for its name. */
#pragma once

#include "decode/etw/sightings.h"
#include "decode/stacks/tagger.h"
#include "sources/symbols/symbols.h"

struct code_map;

enum code_machine { CODE_OF_THIS_MACHINE, CODE_OF_ANY_MACHINE };

/* The service knows it as `symbol_pid`, which is zero for the kernel. */
struct code_map *code_map_open(struct symbols *symbols, uint32_t symbol_pid,
                               enum code_machine machine);
/* The service keeps what it was given. NULL is ignored. */
void code_map_close(struct code_map *map);

/* Takes those from before `until_ns` out of the list, which may be in any order. A module's
 * identity is settled by the call that first has it, so give all that is known at once. */
void code_map_take(struct code_map *map, struct sightings *sightings, const struct etw_clock *clock,
                   int64_t until_ns);
/* For a module that was found there at that time by other means, as in a dump. */
void code_map_add_module(struct code_map *map, const struct module *module, int64_t time_ns);

uint64_t code_map_tag(const struct code_map *map, uint64_t address, int64_t time_ns);
/* The same for as long as the map is open. */
struct address_tagger code_map_tagger(struct code_map *map);
/* The modules of that time, at their plain addresses. */
void code_map_list_modules(const struct code_map *map, int64_t time_ns, struct module_sink sink);

/* For the `namer` of a pipeline's waker table. It asks the service for each new routine, which is
 * before any event that needs the name is packed. */
struct address_tagger code_map_namer(struct code_map *kernel);
