/* A comparison as text and as JSON. */
#pragma once

#include "views/reports/comparison.h"

void comparison_output_print(const struct comparison *comparison, struct bytes *out);
void comparison_output_json(const struct comparison *comparison, struct bytes *out);
/* One line, without its ending. */
void comparison_output_verdict(const struct verdict *verdict, struct bytes *out);
