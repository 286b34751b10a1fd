/* Finds, on a thread of its own, the files that name a launched process's code.
 *
 * It stands before the symbol service, which must hear of a module before it is asked for an
 * address there. So everything goes through it, and reaches the service in the order given. */
#pragma once

#include "sources/linux/heap/logged.h"
#include "sources/linux/symbols/perf_map.h"

#include <uv.h>

struct finder;

/* It rings the doorbell when it has results for which nobody waits. */
struct finder *finder_open(struct symbols *symbols, uv_async_t *doorbell);
/* Takes the module over. */
void finder_add_module(struct finder *self, uint32_t symbol_pid, struct logged_module module);
/* The writer is what is believed of the process if it has ended by then. */
void finder_add_perf_map(struct finder *self, uint32_t symbol_pid, struct perf_map_writer writer);
/* Empties the list. */
void finder_request_all(struct finder *self, struct code_addresses *unnamed);
void finder_forget(struct finder *self, uint32_t symbol_pid);
/* Waits for up to `limit_ns` until all is found, and hands the service what is. It may add a note.
 */
void finder_deliver(struct finder *self, int64_t limit_ns, struct bytes *notes);
/* It does not wait for a search that is under way. */
void finder_close(struct finder *self);
