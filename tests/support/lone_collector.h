/* One auxiliary collector on a fake machine. The test sets the time, and sees the events. */
#pragma once

#include "sources/live/collector.h"
#include "tests/support/fake_machine.h"

struct lone_collector {
    const struct collector *collector;
    void *state; /* NULL if it did not open */
    struct live_settings settings;
    struct collector_context context;
    struct batch batch;
};

/* The CPUs from zero up are online, and the refresh is a second. */
void lone_prepare(struct lone_collector *lone, const struct fake_machine *machine,
                  unsigned cpu_count);
void lone_open(struct lone_collector *lone, const struct collector *collector);
/* The texts of all facts of a kind so far, each with a space after it. */
const char *lone_told(const struct lone_collector *lone, enum event_kind kind);
void lone_close(struct lone_collector *lone);
