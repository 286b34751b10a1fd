/* A run of bytes inside a chunk, compressed with zstd where that makes it smaller. */
#pragma once

#include "decode/support/bytes.h"

enum { COLUMN_LIMIT_BYTES = 128 * 1024 * 1024 };

/* Keeps zstd's working memory between calls. A zeroed one is valid. */
struct compressor {
    struct ZSTD_CCtx_s *packing;
    struct ZSTD_DCtx_s *unpacking;
    struct bytes scratch;
    bool is_off; /* columns are then stored plain */
};

void column_put(struct compressor *compressor, struct bytes *out, const struct bytes *column,
                bool compressible);
/* Replaces the contents of `column`. False when the bytes are not a column. */
bool column_read(struct compressor *compressor, struct reader *reader, struct bytes *column);
void column_free_compressor(struct compressor *compressor);
