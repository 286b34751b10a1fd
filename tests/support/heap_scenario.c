#include "tests/support/heap_scenario.h"

#include "tests/support/scenario.h"

/* The stack is logged a moment after its call, on the other CPU, and starts inside ntdll.dll. */
static void allocate(struct bytes *text, unsigned time_ms, unsigned pid, unsigned address,
                     unsigned size, const char *frames)
{
    bytes_printf(text, "cpu 0 at %ums pid %u tid 7 kernel 0x1021 v2 ptr:0x10000,%u,%u u32:3\n",
                 time_ms, pid, size, address);
    bytes_printf(text, "cpu 1 at %u.01ms kernel 0x1820 v2 ago:10us u32:%u,7 ptr:0x77001234,%s\n",
                 time_ms, pid, frames);
}

static void release(struct bytes *text, unsigned time_ms, unsigned pid, unsigned address)
{
    bytes_printf(text, "cpu 1 at %ums pid %u tid 8 kernel 0x1024 v2 ptr:0x10000,%u u32:3\n",
                 time_ms, pid, address);
}

struct bytes synthesize_leak(unsigned pointer_bytes, unsigned seconds, const char *more)
{
    struct bytes text = {0};
    bytes_printf(
        &text,
        "cpus 2\npointer %u\nlength %us\nprocess 42 leaky.exe\nprocess 50 tidy.exe\n"
        "image 42 0x400000 0x10000 Q:\\leaky.exe\nimage 42 0x77000000 0x100000 Q:\\ntdll.dll\n"
        "image 50 0x400000 0x10000 Q:\\tidy.exe\nimage 50 0x77000000 0x100000 Q:\\ntdll.dll\n",
        pointer_bytes, seconds);
    allocate(&text, 10, 42, 0x40000000, 32 << 20, "0x401110,0x401410");
    for (unsigned step = 0; step < 10 * seconds; step++) {
        allocate(&text, 100 * step + 50, 42, 0x1000000 + 4096 * step, 4096,
                 "0x401010,0x401310,0x401410");
        allocate(&text, 100 * step + 60, 42, 0x500000, 65536, "0x401210,0x401310,0x401410");
        release(&text, 100 * step + 70, 42, 0x500000);
        allocate(&text, 100 * step + 60, 50, 0x500000, 100, "0x402010");
        release(&text, 100 * step + 70, 50, 0x500000);
    }
    bytes_printf(&text, "%s", more);
    struct bytes file = synthesize((const char *)text.items);
    ARRAY_FREE(&text);
    return file;
}
