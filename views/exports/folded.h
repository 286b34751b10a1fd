/* Folded stacks, for flame graphs: the frames from the outermost, and then a weight. */
#pragma once

#include "views/exports/exporter.h"

extern const struct format folded_format;
