/* JSON Lines: each fact once, and every event in time order. */
#pragma once

#include "views/exports/exporter.h"

extern const struct format jsonl_format;
