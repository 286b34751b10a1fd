/* Turns what a dump holds into facts. */
#pragma once

#include "decode/batch.h"
#include "decode/dump/kernel.h"

void dump_put_item(struct bytes *facts, enum dump_item item, unsigned cpu, size_t index,
                   uint64_t value, const char *text);
/* An address, with its module and offset as the text. It joins dump->unnamed. */
void dump_put_ip(struct bytes *facts, struct dump *dump, enum dump_item item, unsigned cpu,
                 size_t index, uint64_t ip);
void dump_describe_header(const struct kernel *kernel, struct bytes *facts);
void dump_describe_module(const struct dump *dump, size_t index, struct bytes *facts);
void dump_describe_thread(struct dump *dump, size_t index, struct bytes *facts);
/* Comes last, since reading is what finds the problems. */
void dump_describe_problems(const struct dump *dump, struct bytes *facts);
