#include "views/text/download_words.h"

struct word download_words_amount(uint64_t received_bytes, uint64_t total_bytes)
{
    if (total_bytes == 0)
        return received_bytes > 0 ? format_bytes(received_bytes) : format_word("waiting");
    double share = (double)MIN(received_bytes, total_bytes) / (double)total_bytes;
    return format_word("%d%% of %s", (int)(100 * share), format_bytes(total_bytes).text);
}
