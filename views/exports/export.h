/* Turns a capture's chunks into text for other tools, as they come and in constant memory. */
#pragma once

#include "decode/support/fault.h"
#include "views/exports/settings.h"
#include "views/model/model.h"

struct exporter *export_create(const struct export_settings *settings);
/* A chunk_sink for a first pass, which may be left out. Names can come after the events that they
 * belong to, and this learns them in time. */
void export_preview(void *exporter, struct chunk chunk);
/* A chunk_sink. */
void export_take(void *exporter, struct chunk chunk);
/* Hands on the text that has gathered. */
void export_flush(struct exporter *exporter);
/* Writes the ending. False when the capture holds nothing for the format. */
bool export_finish(struct exporter *exporter, struct fault *fault);
/* It has the capture's facts and its span, for warnings. */
const struct model *export_model(const struct exporter *exporter);
void export_destroy(struct exporter *exporter);
