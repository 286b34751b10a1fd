/* The kernel routines in a perf.data file. Their addresses would give away where the kernel lies,
 * so events get numbers in their place, and only those reach a recording or a screen. */
#pragma once

#include "decode/perf/data.h"

/* `routines` numbers the addresses from 1. Appends a FACT_SYMBOL for the number of each that can be
 * placed in a module, and leaves only those in the map. */
void perf_name_routines(const struct perf_data *data, struct id_map *routines, struct bytes *facts);
