/* Fetches one address, within limits of time, size and redirections, and tells of its progress. */
#pragma once

#include "decode/support/fault.h"
#include "sources/symbols/stores/url.h"

#include <stdatomic.h>

enum transfer_outcome {
    TRANSFER_DONE,
    TRANSFER_MISSING,
    TRANSFER_STOPPED, /* cancelled, or `take` has had enough */
    TRANSFER_FAILED,
    TRANSFER_SERVER_FAILED, /* so that there is no use in asking it for anything else */
};

struct transfer_order {
    const char *name; /* of the file, for the user */
    const atomic_bool *cancelled;
    /* Takes the next part of the file. False ends the transfer. */
    bool (*take)(void *context, const void *data, size_t size);
    void *context;
};

/* It blocks, also while another thread's transfer runs. After a failure, the problem is a clause
 * for the user, which has nothing of the address but its host. */
enum transfer_outcome transfer_run(const struct url *url, struct transfer_order order,
                                   struct fault *problem);
