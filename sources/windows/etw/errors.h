#pragma once

#include "decode/support/fault.h"

#include <uv.h>

/* The cause of an ETW error and its remedy, as two sentences, the first in lower case. Returns
 * false, as `fail` does. */
bool etw_explain_error(struct fault *fault, const char *call, ULONG error);
