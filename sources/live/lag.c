#include "sources/live/lag.h"

/* More than this comes from a backlog or a stall, and is not kept to. */
#define STEADY_LIMIT_NS (8 * NS_PER_S)

/* When deliveries quicken, the screen gains a second on the clock in this many. */
enum { CATCHING_UP_S = 20 };

int64_t lag_follow(struct lag *lag, int64_t now_ns, int64_t delivered_ns)
{
    int64_t lag_ns = now_ns - delivered_ns;
    int64_t eased_ns = lag->steady_ns - (now_ns - lag->followed_ns) / CATCHING_UP_S;
    lag->steady_ns = MIN(MAX(lag_ns, eased_ns), STEADY_LIMIT_NS);
    lag->followed_ns = now_ns;
    if (delivered_ns > 0) {
        lag->least_ns = lag->count++ ? MIN(lag->least_ns, lag_ns) : lag_ns;
        lag->most_ns = MAX(lag->most_ns, lag_ns);
        lag->total_ns = MIN(lag->total_ns + lag_ns, TIME_LIMIT_NS);
    }
    return MIN(now_ns - lag->steady_ns, delivered_ns);
}

void lag_explain(const struct lag *lag, struct bytes *text)
{
    if (lag->count == 0)
        bytes_printf(text,
                     "lag not measured: the trial ended before its first second was delivered\n");
    else
        bytes_printf(text, "lag %.1f s on average, from %.1f to %.1f s\n",
                     (double)lag->total_ns / (double)lag->count / NS_PER_S,
                     (double)lag->least_ns / NS_PER_S, (double)lag->most_ns / NS_PER_S);
}
