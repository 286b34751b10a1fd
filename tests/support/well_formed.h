/* What must hold of the product's outputs, whatever a capture holds. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Nothing in it acts on a terminal, other than line feeds. */
bool well_formed_text(const char *text, size_t length);
/* Each series of OpenMetrics comes once, with a finite value. */
bool well_formed_metrics(const char *text);
