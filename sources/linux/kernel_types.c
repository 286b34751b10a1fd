/* Only dbghelp reads Windows's symbols, so here the table of offsets is all that there is. */
#include "sources/symbols/kernel_types.h"

struct kernel_types os_kernel_types(struct kernel_symbols *symbols)
{
    return (struct kernel_types){NULL, symbols};
}
