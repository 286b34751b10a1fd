/* The report's section on PT snapshots. */
#pragma once

#include "decode/pt/tree.h"
#include "decode/support/fault.h"
#include "views/reports/section.h"

/* "router/worker (3677), stepped, 256 KiB, wrapped" */
struct place_name pt_snapshot_title(const struct pt_snapshot *snapshot);
/* A sentence on what a finished tree could not count, or "". */
struct fault pt_tree_problem(const struct pt_tree *tree);

extern const struct section pt_section;
