/* Reads the batteries on a thread of its own, since their firmware may take any time to answer.
 * The thread runs only when it is asked, and never wakes the loop. */
#pragma once

#include "sources/power/battery_system.h"

struct battery_reader;

struct battery_answer {
    int64_t asked_ns;
    struct battery_reading joint; /* of all batteries together */
};

/* Takes over the batteries, also when it fails. */
struct battery_reader *battery_reader_open(struct os_batteries *batteries, struct fault *fault);
/* During a read, another will follow it. */
void battery_reader_ask(struct battery_reader *reader, int64_t now_ns);
/* Waits, for at most this long, until all that was asked is answered. */
void battery_reader_await(struct battery_reader *reader, int64_t limit_ns);
/* The newest answer, unless it has been taken. */
bool battery_reader_take(struct battery_reader *reader, struct battery_answer *answer);
/* A read that hangs is left behind. */
void battery_reader_close(struct battery_reader *reader);
