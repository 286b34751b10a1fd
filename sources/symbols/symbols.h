/* The symbol service: modules in, addresses asked, names out. Process 0 is the kernel.
 *
 * Requests are answered on a thread of their own, as FACT_SYMBOL. One thread at a time may call
 * these, and only those that say so block. */
#pragma once

#include "decode/image/module.h"
#include "sources/symbols/name.h"

struct symbols;

/* Nothing is read, and no thread starts, before the first request. */
struct symbols *symbols_open(void);
/* Blocks, but not for long. */
void symbols_close(struct symbols *symbols);

/* The process runs on this machine: its modules are read now, and again when an address lies in
 * none of them. They are remembered after it has ended. */
void symbols_follow(struct symbols *symbols, uint32_t pid);
/* For a whole module that is known otherwise. It replaces those that it overlaps. */
void symbols_add_module(struct symbols *symbols, uint32_t pid, const struct module *module);
/* Drops the process's modules and what was asked of it: it ended, or runs another program. */
void symbols_forget(struct symbols *symbols, uint32_t pid);

/* Asking again costs a hash look-up and yields nothing. An address in no module gets no fact.
 * For a return address, ask for the byte before it, which is still part of the call. */
void symbols_request(struct symbols *symbols, uint32_t pid, uint64_t address);
/* Requests each, and empties the list. */
void symbols_request_all(struct symbols *symbols, struct code_addresses *unnamed);
/* For a kernel address that must reach no output: its fact has `number` in its place, and no
 * offset. It is looked up afresh each time. */
void symbols_request_hidden(struct symbols *symbols, uint64_t address, uint32_t number);
/* Appends the facts that are ready. */
void symbols_take(struct symbols *symbols, struct bytes *facts);
/* The same at the end of a capture, after blocking for up to `limit_ns` for the rest. Returns false
 * if more may still come. */
bool symbols_finish(struct symbols *symbols, int64_t limit_ns, struct bytes *facts);

/* These two block, and answer at once in place of a fact. They are for a client on a thread of its
 * own, whose next question depends on the answer. */
struct symbol_name symbols_look_up(struct symbols *symbols, const struct module *module,
                                   uint64_t address);
/* A member's offset in one of the module's types, or with a NULL member the type's size. */
bool symbols_find_member(struct symbols *symbols, const struct module *module, const char *type,
                         const char *member, uint32_t *bytes);
