#include "decode/recording/column.h"

#include <zstd.h>

enum { ZSTD_LEVEL = 1, SMALLEST_WORTH_PACKING_BYTES = 32 };

void column_put(struct compressor *compressor, struct bytes *out, const struct bytes *column,
                bool compressible)
{
    bytes_put_varint(out, column->count);
    if (compressible && !compressor->is_off && column->count >= SMALLEST_WORTH_PACKING_BYTES) {
        if (!compressor->packing)
            compressor->packing = ZSTD_createCCtx();
        struct bytes *packed = &compressor->scratch;
        ARRAY_RESERVE(packed, ZSTD_compressBound(column->count));
        size_t size = compressor->packing
                          ? ZSTD_compressCCtx(compressor->packing, packed->items, packed->capacity,
                                              column->items, column->count, ZSTD_LEVEL)
                          : column->count;
        if (!ZSTD_isError(size) && size < column->count) {
            packed->count = size;
            bytes_put_part(out, packed);
            return;
        }
    }
    bytes_put_part(out, column);
}

bool column_read(struct compressor *compressor, struct reader *reader, struct bytes *column)
{
    uint64_t size = read_varint(reader);
    struct reader stored = read_part(reader, read_varint(reader));
    column->count = 0;
    if (reader->overrun || size > COLUMN_LIMIT_BYTES)
        return false;
    if (stored.left == size) {
        bytes_put(column, stored.next, stored.left);
        return true;
    }
    if (!compressor->unpacking)
        compressor->unpacking = ZSTD_createDCtx();
    return compressor->unpacking &&
           ZSTD_decompressDCtx(compressor->unpacking, bytes_put_space(column, (size_t)size),
                               (size_t)size, stored.next, stored.left) == size;
}

void column_free_compressor(struct compressor *compressor)
{
    ZSTD_freeCCtx(compressor->packing);
    ZSTD_freeDCtx(compressor->unpacking);
    ARRAY_FREE(&compressor->scratch);
    *compressor = (struct compressor){0};
}
