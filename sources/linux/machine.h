/* What Linux's own collectors ask of the machine, beyond sources/os.h. */
#pragma once

#include "sources/os.h"

bool machine_has_idle_driver(const struct os_machine *machine);
