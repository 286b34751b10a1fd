/* Whether the figures prove that something other than the CPUs keeps a package awake. */
#pragma once

#include "views/model/power/power.h"

struct power_finding {
    size_t held_count, package_count; /* with none held, there is no finding */
    unsigned first_held;              /* a package */
    double together_percent;          /* of the time awake, with all CPUs idle */
    const char *deepest;              /* the state that they get to; NULL for none at all */
    bool has_exceptions;              /* a sliver of their time lies deeper */
};

struct power_finding power_finding_of(struct model *model, const struct figures *figures);
