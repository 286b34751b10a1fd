/* The container of a PDB: numbered streams, each scattered over blocks of one size. */
#pragma once

#include "decode/support/bytes.h"
#include "decode/support/fault.h"
#include "decode/support/file_view.h"

struct msf {
    struct file_view file;
    uint32_t block_bytes, block_count;
    struct bytes directory;
    ARRAY(struct msf_stream {
        uint32_t size;
        const uint8_t *blocks; /* their numbers, in the directory */
    }) streams;
    struct msf_page *pages; /* of the file, lately read */
    struct bytes glimpse;
    /* What was first found unreadable, as in "its line tables". Its reader clears it. */
    const char *damage;
};

/* Some bytes of one stream. They may be said to lie beyond its end, and then cannot be read. */
struct msf_part {
    uint32_t stream;
    uint64_t offset, size;
};

/* The fault is what follows a file's name, as in "is cut short". Close it either way. */
bool msf_open(struct msf *msf, struct file_view file, struct fault *fault);
void msf_close(struct msf *msf);

/* Empty for a stream that is nil, or that the file lacks. */
struct msf_part msf_whole(const struct msf *msf, uint32_t stream);
/* Takes the first `size` bytes off `rest`. If it has fewer, neither part can be read. */
struct msf_part msf_take(struct msf_part *rest, uint64_t size);
/* What is left of the part from `offset` on. */
struct msf_part msf_from(struct msf_part part, uint64_t offset);
bool msf_holds(const struct msf *msf, struct msf_part part);

/* Reads the first `size` bytes of the part. */
bool msf_read(struct msf *msf, struct msf_part part, void *out, size_t size);
/* Replaces `out` with the part. If that cannot be read, the reader is empty and overrun. */
struct reader msf_load(struct msf *msf, struct msf_part part, struct bytes *out);
/* The same, in bytes that last until the next glimpse. */
struct reader msf_glimpse(struct msf *msf, struct msf_part part);

/* Notes damage and returns false, so that a caller can `return msf_damaged(...)`. */
static inline bool msf_damaged(struct msf *msf, const char *what)
{
    if (!msf->damage)
        msf->damage = what;
    return false;
}
