/* Names for code addresses, found on a thread of their own and delivered as FACT_SYMBOL.
 *
 * A fact's text is the function, the module and the source file, on a line each; what is not known
 * is empty. Module and file come without their folders, which hold user names. Process 0 is the
 * kernel. One thread at a time may call these, and only symbols_wait and symbols_close block. */
#pragma once

#include "decode/image/module.h"
#include "decode/support/bytes.h"

struct symbols;

/* The thread starts with the first request. */
struct symbols *symbols_open(void);
void symbols_close(struct symbols *symbols);

/* The process runs on this machine: its modules are read now, and again when an address lies in
 * none of them. They are remembered after it has ended. */
void symbols_follow(struct symbols *symbols, uint32_t pid);
/* For modules that are known otherwise. It replaces those that it overlaps. */
void symbols_add_module(struct symbols *symbols, uint32_t pid, const struct module *module);
/* Drops the process's modules and what was asked of it: it ended, or runs another program. */
void symbols_forget(struct symbols *symbols, uint32_t pid);

/* Asking again costs a hash look-up and yields nothing. An address in no module gets no fact.
 * For a return address, ask for the byte before it, which is still part of the call. */
void symbols_request(struct symbols *symbols, uint32_t pid, uint64_t address);
/* For a kernel address that must reach no output: its fact has `number` in its place, and no
 * offset. It is looked up afresh each time. */
void symbols_request_hidden(struct symbols *symbols, uint64_t address, uint32_t number);
/* Appends the facts that are ready, as fact_put writes them. */
void symbols_take(struct symbols *symbols, struct bytes *facts);
/* For the end of a capture. Returns whether everything asked has been answered. */
bool symbols_wait(struct symbols *symbols, int64_t limit_ns);
