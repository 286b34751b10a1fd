/* What only Windows's collectors know of the machine. */
#pragma once

#include "sources/os.h"
#include "sources/windows/process_listing.h"

/* It lasts as long as the machine does. */
struct process_listing *machine_process_listing(struct os_machine *machine);
unsigned machine_package_count(const struct os_machine *machine);
