/* ledger_cost LIVE_BLOCKS: prints the ledger's operations per CPU-second with that many blocks
 * live, sorting included, and the peak of its memory per block on the way
 * there. */
#include "decode/heap/ledger.h"
#include "tests/support/check.h"

#include <stdio.h>

#include <time.h>

enum { OPERATIONS = 10 * 1000 * 1000, BUFFER_CALLS = 1000, SETTLE_CALLS = 200 * BUFFER_CALLS };

/* getrusage would count the parent's peak too. */
static double peak_bytes(void)
{
    char line[256] = "";
    FILE *status = fopen("/proc/self/status", "re");
    while (status && fgets(line, sizeof line, status) && strncmp(line, "VmHWM:", 6) != 0)
        continue;
    if (status)
        fclose(status);
    return 1024 * strtod(line + 6, NULL);
}

/* Frees a random block and allocates another in its place. Two CPUs' buffers overlap. */
static double churn(struct ledger *ledger, uint64_t blocks)
{
    uint64_t seed = 1;
    clock_t started = clock();
    for (int64_t i = 0; i < OPERATIONS; i += 2) {
        int64_t time_ns = i / (2 * BUFFER_CALLS) * 4 * BUFFER_CALLS + i % BUFFER_CALLS * 4 +
                          i / BUFFER_CALLS % 2 * 2;
        struct heap_call call = {.time_ns = time_ns,
                                 .address = 48 * (1 + random_below(&seed, blocks)),
                                 .size = 32,
                                 .stack = STACK_NONE,
                                 .kind = CALL_FREE};
        ledger_post(ledger, call);
        call.kind = CALL_ALLOCATE;
        call.time_ns++;
        ledger_post(ledger, call);
        if (ledger->posted.count >= SETTLE_CALLS)
            ledger_settle(ledger, INT64_MAX);
    }
    return (double)OPERATIONS * CLOCKS_PER_SEC / (double)(clock() - started);
}

int main(int count, char **arguments)
{
    uint64_t blocks = count == 2 ? strtoull(arguments[1], NULL, 10) : 0;
    if (blocks == 0)
        return 2;
    struct heap_profiles profiles = {0};
    struct ledger ledger = {.profile = heap_profiles_add(&profiles, HEAP_ETW, 1)};
    double before_bytes = peak_bytes();
    for (uint64_t i = 1; i <= blocks; i++)
        ledger_apply(&ledger,
                     &(struct heap_call){.address = 48 * i, .size = 32, .stack = STACK_NONE});
    double block_bytes = (peak_bytes() - before_bytes) / (double)blocks;
    printf("%f %f\n", churn(&ledger, blocks), block_bytes);
    bool is_right = ledger.profile->stacks.items[STACK_NONE].totals.blocks == blocks;
    ledger_free(&ledger);
    heap_profiles_free(&profiles);
    return !is_right;
}
