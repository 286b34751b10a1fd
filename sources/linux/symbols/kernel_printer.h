/* Has the kernel print the name of one of its functions, as its own trace files do. That needs no
 * sight of its addresses, which /proc/kallsyms may hide. The BPF program is attached to nothing. */
#pragma once

#include "decode/support/basics.h"

struct kernel_printer;

/* NULL without CAP_BPF and CAP_PERFMON, and before Linux 5.13. */
struct kernel_printer *kernel_printer_open(void);
/* Writes it as kallsyms does. Where no function starts at the address, `out` is left alone. */
void kernel_printer_name(const struct kernel_printer *printer, uint64_t address, char *out,
                         size_t size);
void kernel_printer_close(struct kernel_printer *printer);
