/* Why something failed, in words for the user: what, the cause, and the remedy. */
#pragma once

#include "decode/support/basics.h"

struct fault {
    char text[1024]; /* may quote outside text: clean it before it is shown */
};

/* Fills the fault and returns false, so that a caller can `return fault_set(...)`. */
bool fault_set(struct fault *fault, const char *format, ...) PRINTF_LIKE(2, 3);

static inline bool fault_is_set(const struct fault *fault)
{
    return fault->text[0] != '\0';
}
