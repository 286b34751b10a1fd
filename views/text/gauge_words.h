/* Gauges in words, the same on screens, in reports and in exports. */
#pragma once

#include "decode/gauge.h"
#include "views/model/facts.h"
#include "views/text/format.h"

/* Its key with its unit, such as "parked_percent". */
struct word gauge_words_key(const struct gauge_row *row);
/* "cpus", "cores", "packages" or "zones", which list those in the report; or "machine". */
const char *gauge_words_list_key(enum gauge_scope scope);
/* "CPU", "core", "package", "zone" or "machine". */
const char *gauge_words_scope(enum gauge_scope scope);
/* Such as "CPU 3" or "package 0"; a zone's name, which is text from outside; or "machine". */
struct word gauge_words_owner(const struct fact_table *facts, enum gauge_scope scope, unsigned id);
/* How the machine's value is found, such as "mean" or "mean, summed over packages". */
struct word gauge_words_basis(const struct gauge_row *row);
