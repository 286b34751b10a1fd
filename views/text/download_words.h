/* How far a download is, alike on the screen and on standard error. */
#pragma once

#include "views/text/format.h"

/* "15% of 8 MiB", "1.2 MiB" when the total is zero, or "waiting" before the server has answered. */
struct word download_words_amount(uint64_t received_bytes, uint64_t total_bytes);
