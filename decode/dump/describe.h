/* Turns what a dump holds into facts. */
#pragma once

#include "decode/batch.h"
#include "decode/dump/kernel.h"

/* describe.c */
void dump_put_item(struct bytes *facts, enum dump_item item, unsigned cpu, size_t index,
                   uint64_t value, const char *text);
/* An address, with its module and offset as the text. */
void dump_put_ip(struct bytes *facts, const struct dump *dump, enum dump_item item, unsigned cpu,
                 size_t index, uint64_t ip);
void dump_describe_header(const struct kernel *kernel, struct bytes *facts);
void dump_describe_module(const struct dump *dump, size_t index, struct bytes *facts);
void dump_describe_thread(const struct dump *dump, size_t index, struct bytes *facts);
/* Comes last, since reading is what finds the problems. */
void dump_describe_problems(const struct dump *dump, struct bytes *facts);

/* processors.c */
void dump_describe_processor(const struct kernel *kernel, unsigned cpu, struct bytes *facts);
/* Who holds whose IPI request. */
void dump_describe_mailboxes(const struct kernel *kernel, struct bytes *facts);

/* watchdog.c */
void dump_describe_stack_samples(struct kernel *kernel, unsigned cpu, struct bytes *facts);

/* idle_tables.c */
/* Comes before the tables, since the limits may be what gives the counter's frequency. */
void dump_describe_bucket_limits(struct kernel *kernel, struct bytes *facts);
/* Returns whether the dump holds the processor's states or its accounting. */
bool dump_describe_idle_tables(const struct kernel *kernel, unsigned cpu, struct bytes *facts);
