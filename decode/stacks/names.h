/* The stored form of the names of code: FACT_SYMBOL, FACT_INLINED and FACT_MODULE.
 *
 * Modules and files lose their folders here, since those hold user names. */
#pragma once

#include "decode/event.h"
#include "decode/image/frames.h"
#include "decode/image/module.h"
#include "decode/support/bytes.h"

enum { MODULE_NAME_BYTES = 128 };

/* One frame as it is stored. What is not known is empty. Together they fit a fact's text. */
struct frame_name {
    char function[640], module[MODULE_NAME_BYTES], file[192];
    uint32_t line;
    bool is_library; /* its source file belongs to a language's own library */
};

/* Appends an address's FACT_SYMBOL, and a FACT_INLINED for each frame but the last. `offset` is
 * within the module. */
void names_put_frames(struct bytes *facts, struct code_address code, uint64_t offset,
                      const char *module, const struct source_frames *frames);
/* From either of those facts. An inlined frame has no module of its own. */
void names_read_frame(const struct event *fact, const char *text, struct frame_name *name);

/* Appends a FACT_MODULE, unless nothing would tell the module's build on another machine. */
void names_put_module(struct bytes *facts, uint32_t pid, const struct module *module);
/* The result owns its path, which is only a name. */
struct module names_read_module(const struct event *fact, const char *text);
