/* The live source: one timer that drains the collector and moves the watermark. */
#pragma once

#include "sources/source.h"

/* Opens the best collector that works on this machine, and notes why the better ones did not. */
struct source *live_open(const struct source_host *host, const struct live_settings *settings,
                         struct fault *fault);
/* While set, chunks come every second whatever the interval, so that a recording keeps up. */
void live_set_recording(struct source *source, bool recording);
/* Passes it to each auxiliary collector. */
void live_send_request(struct source *source, const struct live_request *request);
/* Nanoseconds since the capture's time zero. */
int64_t live_now_ns(const struct source *source);
/* For `waketop doctor`: appends what the source has seen, and returns whether all is well. */
bool live_explain(const struct source *source, struct bytes *text, bool raw_samples);
