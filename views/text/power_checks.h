/* Holds the hardware's figures against each other, and against the OS's, for `waketop doctor`. */
#pragma once

#include "views/model/model.h"

/* Appends a line for each check that the figures allow. False when any of them fails. */
bool power_checks_explain(struct model *model, const struct figures *figures, struct bytes *lines);
